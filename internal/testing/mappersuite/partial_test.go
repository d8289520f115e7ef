package mappersuite_test

import (
	"strings"
	"testing"
	"time"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

type partialMember struct {
	_         struct{} `kv:"entity=members"`
	ID        int64    `kv:"key"`
	Tenant    int64
	Email     string
	DeletedAt *time.Time `kv:"name=deleted"`
	Home      qPair
	Tags      []string
	Labels    map[string]string
}

var partialLive = mapper.Eq("DeletedAt", nil)

func partialRegisterErr(t *testing.T, db *mapper.DB, opts ...mapper.RegisterOption) error {
	_, err := mapper.Register[partialMember, int64](t.Context(), db, opts...)
	return err
}

func TestAPartialUniqueIndexBindsOnlyMatchingRecords(t *testing.T) {
	type older struct {
		_      struct{} `kv:"entity=members"`
		ID     int64    `kv:"key"`
		Tenant int64
		Email  string
	}
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		ctx := t.Context()
		deleted := &partialMember{ID: 1, Email: "a", DeletedAt: new(time.Now())}
		ok(t, register[partialMember, int64](t, db).Put(ctx, deleted, &partialMember{ID: 2, Email: "a"}))
		members := register[partialMember, int64](t, db, mapper.Unique("Tenant+-Email", partialLive))
		fails(t, members.Put(ctx, &partialMember{ID: 3, Email: "a"}), mapper.ErrExists, "Email")
		fails(t, members.Put(ctx, &partialMember{ID: 1, Email: "a"}), mapper.ErrExists)

		olders := register[older, int64](t, db)
		ok(t, olders.Put(ctx, &older{ID: 1, Email: "a"})) // it stays deleted
		fails(t, olders.Put(ctx, &older{ID: 3, Email: "a"}), mapper.ErrExists)

		named := members.Where(mapper.Eq("Tenant", 0), mapper.Eq("Email", "a"))
		if n, err := named.Count(ctx); err != nil || n != 2 {
			t.Fatalf("counted %d, %v", n, err)
		}
		if plan := named.Where(partialLive).Explain(); !strings.Contains(plan, "get by unique index Tenant+-Email where DeletedAt = nil") {
			t.Fatal(plan)
		}
		// The value passes from one record to another in one write.
		ok(t, members.Put(ctx, &partialMember{ID: 1, Email: "a"}, &partialMember{ID: 2, Email: "a", DeletedAt: deleted.DeletedAt}))
		ok(t, members.Reindex(ctx, "Tenant+-Email"))
		qSound(t, db)
	})
}

func TestAChangedConditionIsRefused(t *testing.T) {
	db := newDB(t, mock.NewStore())
	at := time.Unix(1000, 0)
	recent := mapper.Gt("DeletedAt", at)
	first := mapper.Index("Email", recent, mapper.In("Tenant", 1, 2))
	ok(t, partialRegisterErr(t, db, first))
	reworded := mapper.And(mapper.In("Tenant", []int{2, 1}), mapper.Gt("DeletedAt", at.In(time.FixedZone("", 3600))))
	ok(t, partialRegisterErr(t, db, mapper.Index("Email", reworded)))

	second := mapper.Index("Email", mapper.Gt("DeletedAt", at.Add(1)))
	fails(t, partialRegisterErr(t, db, second), mapper.ErrSchema, "Email where Tenant in (1, 2) and deleted > 1970-01-01T00:16:40Z", "DropIndex")
	ok(t, partialRegisterErr(t, db, first, second))
	ok(t, partialRegisterErr(t, db, first))
}

func TestABadIndexOptionNamesTheField(t *testing.T) {
	db := newDB(t, mock.NewStore())
	for _, c := range []struct {
		option mapper.RegisterOption
		word   string
	}{
		{mapper.Index(""), "needs a field"},
		{mapper.Index("Emial"), "Emial"},
		{mapper.Index("Tenant+--Email"), "-Email"},
		{mapper.Index("Email+-Email"), "twice"},
		{mapper.Unique("Labels"), "Labels"},
		{mapper.Index("Email", mapper.Eq("Delted", nil)), "Delted"},
		{mapper.Index("Email", mapper.Eq("Tenant", "x")), "Tenant"},
		{mapper.Index("Email", mapper.Eq("Tenant", nil)), "Tenant"},
		{mapper.Index("Email", mapper.Eq("Tags", "x")), "Tags"},
		{mapper.Index("Email", mapper.Eq("Home", qPair{})), "Home"},
		{mapper.Index("Email", mapper.Cond{}), "zero Cond"},
	} {
		fails(t, partialRegisterErr(t, db, c.option), mapper.ErrInvalid, c.word)
	}
	deep := partialLive
	for range 17 {
		deep = mapper.Not(deep)
	}
	fails(t, partialRegisterErr(t, db, mapper.Index("Email", deep)), mapper.ErrTooLarge)
	fails(t, partialRegisterErr(t, db, mapper.Index("Email", mapper.And()), mapper.Tag("Email", "index")), mapper.ErrInvalid, "twice")
}

func TestRelationsDoNotRelyOnAPartialIndex(t *testing.T) {
	type tenant struct {
		_  struct{} `kv:"entity=tenants"`
		ID int64    `kv:"key"`
	}
	type tenantWithOwner struct {
		_     struct{}       `kv:"entity=tenants"`
		ID    int64          `kv:"key"`
		Owner *partialMember `kv:"backref=Tenant"`
	}
	ctx := t.Context()
	db := newDB(t, mock.NewStore())
	tenants := register[tenant, int64](t, db)
	members := register[partialMember, int64](t, db, mapper.Tag("Tenant", "ref=tenants,ondelete=cascade"), mapper.Unique("Tenant", partialLive))
	_, err := mapper.Register[tenantWithOwner, int64](ctx, db)
	fails(t, err, mapper.ErrInvalid, "Owner")

	ok(t, tenants.Put(ctx, &tenant{ID: 1}))
	ok(t, members.Put(ctx, &partialMember{ID: 1, Tenant: 1}, &partialMember{ID: 2, Tenant: 1, DeletedAt: new(time.Now())}))
	if plan := members.Where(mapper.Eq("Tenant", 1)).Explain(); plan != "members: scan index Tenant (1 range)" {
		t.Fatal(plan)
	}
	ok(t, tenants.Delete(ctx, 1))
	if n, err := members.Where().Count(ctx); err != nil || n != 0 {
		t.Fatalf("%d members are left, %v", n, err)
	}
}

func TestAConditionFoldsOnceItsFieldDoes(t *testing.T) {
	ctx := t.Context()
	db := newDB(t, mock.NewStore())
	isAda := mapper.Eq("Email", "Ada")
	index := mapper.Index("Tenant", isAda)
	ok(t, register[partialMember, int64](t, db, index).Put(ctx, &partialMember{ID: 1, Email: "Ada"}, &partialMember{ID: 2, Email: "ADA"}))
	adas := register[partialMember, int64](t, db, index, mapper.Tag("Email", "fold")).Where(isAda).OrderBy("Tenant")
	if n, err := adas.Count(ctx); err != nil || n != 2 || adas.Explain() != `members: scan all of index Tenant where Email = ?` {
		t.Fatalf("counted %d, %v, by %s", n, err, adas.Explain())
	}
	ok(t, partialRegisterErr(t, db, index))
	fails(t, partialRegisterErr(t, db, mapper.Index("Tenant", mapper.Match("Email", "ada"))), mapper.ErrInvalid, "Email", "Match")
	qSound(t, db)
}
