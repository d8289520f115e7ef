package scopesuite_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	_ "github.com/kvmap/kvmap/codec/protobuf"
	"github.com/kvmap/kvmap/examples/protobuf/shoppb"
	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

func TestABadScopeFailsEveryCall(t *testing.T) {
	ctx := t.Context()
	o := newOffice(t, newDB(t, mock.NewStore()))
	for _, c := range []struct {
		conds  []mapper.Cond
		phrase string
	}{
		{nil, "needs a condition"},
		{[]mapper.Cond{mapper.And()}, "needs a condition"},
		{[]mapper.Cond{mapper.Not(mapper.Or())}, "needs a condition"},
		{[]mapper.Cond{mapper.Or(mapper.Eq("ID", 1), mapper.And())}, "needs a condition"},
		{[]mapper.Cond{{}}, "zero Cond"},
		{[]mapper.Cond{mapper.Eq("Tennant", "mine")}, "Tennant"},
		{[]mapper.Cond{mapper.Eq("Tenant", 1)}, "Tenant"},
		{[]mapper.Cond{mapper.Not(mapper.Has("Team"))}, "each record by itself"},
		{[]mapper.Cond{mapper.Eq("Team.Tenant", "shared")}, "each record by itself"},
	} {
		bad := o.all.Scope(c.conds...)
		for _, users := range []*mapper.Collection[user, int64]{
			bad, bad.With("Boss").Saving("Boss"), bad.Scope(mapper.Eq("ID", 1)), o.mine.Scope(c.conds...),
		} {
			for _, err := range []error{
				errorOf(users.Get(ctx, 1)),
				errorOf(users.GetMany(ctx, []int64{1})),
				errorOf(users.Where().Count(ctx)),
				errorOf(users.Where(mapper.Gt("ID", 0)).Delete(ctx)),
				errorOf(users.Upsert(ctx, 1, func(*user) error { return nil })),
				errorOf(mapper.Select[struct{ ID int64 }](ctx, users.Where())),
				users.Put(ctx, &user{Tenant: "mine"}),
				users.Delete(ctx, 1),
			} {
				fails(t, err, mapper.ErrInvalid, c.phrase)
			}
		}
	}
	equal(t, must(o.all.Where().Count(ctx))(t), 3)
}

func TestAScopeOfNoValuesHasNoRecord(t *testing.T) {
	o := newOffice(t, newDB(t, mock.NewStore()))
	for _, cond := range []mapper.Cond{mapper.In[string]("Tenant"), mapper.Or()} {
		none := o.all.Scope(cond)
		equal(t, must(none.Where().Count(t.Context()))(t), 0)
		fails(t, errorOf(none.Get(t.Context(), 1)), mapper.ErrNotFound, "")
	}
}

func TestAScopeKeepsItsValuesWhenTheCallerReusesThem(t *testing.T) {
	o := newOffice(t, newDB(t, mock.NewStore()))
	tenant := "mine"
	conds := []mapper.Cond{mapper.Eq("Tenant", &tenant)}
	mine := o.all.Scope(conds...)
	tenant = "theirs"
	conds[0] = mapper.Eq("Tenant", tenant)
	equal(t, idsOf(must(mine.Where().List(t.Context()))(t)), []int64{1, 2})
}

func TestAWriteFailsIfItsRecordLeavesTheScopeBeforeTheCommit(t *testing.T) {
	teststores.All(t, func(t *testing.T, place *teststores.Place) {
		db := newDB(t, place.Open(t))
		all := register[card](t, db)
		mine := all.Scope(mapper.Eq("Tenant", "mine"))
		for want, write := range map[error]func(context.Context) error{
			mapper.ErrConstraint: func(ctx context.Context) error { return mine.Put(ctx, &card{ID: 1, Tenant: "mine"}) },
			nil:                  func(ctx context.Context) error { return mine.Delete(ctx, 1) },
		} {
			ok(t, all.Put(t.Context(), &card{ID: 1, Tenant: "mine"}))
			move := sync.OnceValue(func() error { return all.Put(t.Context(), &card{ID: 1, Tenant: "theirs"}) })
			err := db.Update(t.Context(), func(ctx context.Context) error {
				if err := write(ctx); err != nil {
					return err
				}
				return move()
			})
			fails(t, err, want, "")
			equal(t, must(all.Get(t.Context(), 1))(t).Tenant, "theirs")
		}
	})
}

// card has nothing that would make a write read the old record without a scope.
type card struct {
	_      struct{} `kv:"entity=cards"`
	ID     int64    `kv:"key"`
	Tenant string
}

func TestGoroutinesShareAScope(t *testing.T) {
	o := newOffice(t, newDB(t, mock.NewStore()))
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			for id := range int64(20) {
				found, err := o.mine.With("Friends").Scope(mapper.Gt("ID", 0)).Where(mapper.Le("ID", id+2)).List(t.Context())
				if err != nil || len(found) != 2 || len(found[0].Friends) != 1 {
					t.Errorf("got %v and error %v", found, err)
				}
				if _, err := o.mine.Get(t.Context(), 7771); !errors.Is(err, mapper.ErrNotFound) {
					t.Errorf("got error %v for a record outside", err)
				}
			}
		})
	}
	// A new index gives the entity a new schema, to which the scope binds again.
	register[user](t, o.db, mapper.Index("Tenant"))
	readers.Wait()
}

func TestADamagedRecordIsNeitherNamedNorReplaced(t *testing.T) {
	ctx := t.Context()
	store := mock.NewStore()
	o := newOffice(t, newDB(t, store))
	o.changeOutsider(t, func(u *user) { u.BossID = 1 })
	var last []byte
	must(store.Scan(ctx, []stores.Range{{Space: "users", Limit: 10}}, func(_ int, e stores.Entry) (bool, error) {
		last = append(last[:0], e.Key...)
		return true, nil
	}))(t)
	ok(t, store.Commit(ctx, &stores.Batch{Writes: []stores.Write{{Space: "users", Key: last, Value: []byte("theirs")}}}))

	fails(t, errorOf(o.all.Where().List(ctx)), mapper.ErrCorrupt, "7771")
	failsQuietly(t, errorOf(o.mine.Where().List(ctx)), mapper.ErrCorrupt)
	failsQuietly(t, errorOf(o.mine.With("Team.Members").Get(ctx, 2)), mapper.ErrCorrupt)
	failsQuietly(t, errorOf(o.mine.Where(mapper.Eq("ID", 1), mapper.Has("Staff", mapper.Gt("Version", 1))).Count(ctx)), mapper.ErrCorrupt)
	failsQuietly(t, errorOf(mapper.Select[struct{ Version int }](ctx, o.mine.Where())), mapper.ErrCorrupt)
	failsQuietly(t, o.mine.Delete(ctx, 1), mapper.ErrCorrupt)
	fails(t, o.mine.Delete(ctx, 7771), mapper.ErrCorrupt, "")
	fails(t, o.mine.Put(ctx, &user{ID: 7771, Tenant: "mine"}), mapper.ErrCorrupt, "")
}

func TestAScopeHoldsForProtobufMessages(t *testing.T) {
	ctx := t.Context()
	all := register[shoppb.Product](t, newDB(t, mock.NewStore()), mapper.Tag("_", "entity=products"), mapper.Tag("Id", "key"))
	czech := all.Scope(mapper.Eq("Maker.Country", "CZ"))
	ok(t, all.Put(ctx, &shoppb.Product{Id: 1}))
	ok(t, czech.Put(ctx, &shoppb.Product{Id: 2, Maker: &shoppb.Maker{Country: "CZ"}}))
	fails(t, czech.Put(ctx, &shoppb.Product{Id: 1, Maker: &shoppb.Maker{Country: "CZ"}}), mapper.ErrConstraint, "belongs to")
	fails(t, czech.Put(ctx, &shoppb.Product{Id: 2}), mapper.ErrConstraint, "would be outside")
	found := must(czech.GetMany(ctx, []int64{1, 2}))(t)
	equal(t, []bool{found[0] != nil, found[1] != nil}, []bool{false, true})
}

func TestAPluginsRecordIsNotJudgedThroughATypeThatLacksTheField(t *testing.T) {
	type brief struct {
		_  struct{} `kv:"entity=pages,codec=scopejson"`
		ID int64    `kv:"key"`
	}
	type page struct {
		_      struct{} `kv:"entity=pages,codec=scopejson"`
		ID     int64    `kv:"key"`
		Secret bool
		LinkID int64  `kv:"ref=pages"`
		Link   *brief `kv:"join=LinkID" json:"-"`
	}
	pages := register[page](t, newDB(t, mock.NewStore()))
	ok(t, pages.Put(t.Context(), &page{ID: 1, LinkID: 7771}, &page{ID: 7771, Secret: true}))
	failsQuietly(t, errorOf(pages.Scope(mapper.Eq("Secret", false)).With("Link").Get(t.Context(), 1)), mapper.ErrSchema)
}

type ticket struct {
	_        struct{} `kv:"entity=tickets,index=Tenant+Priority"`
	ID       int64    `kv:"key"`
	Tenant   string
	Priority int
	Closed   bool
	Due      int
}

func TestAScopesConditionsChooseIndexes(t *testing.T) {
	store := mock.NewStore()
	all := register[ticket](t, newDB(t, store), mapper.Index("Due", mapper.Eq("Closed", false)))
	for want, q := range map[string]mapper.Query[ticket]{
		"index Tenant+Priority": all.Scope(mapper.Eq("Tenant", "a")).Where().OrderBy("-Priority"),
		"index Due":             all.Scope(mapper.Eq("Closed", false)).Where(mapper.Lt("Due", 5)),
	} {
		if plan := q.Explain(); !strings.Contains(plan, want) {
			t.Errorf("the plan is %q, and lacks %q", plan, want)
		}
	}
	before := len(store.Calls())
	must(all.Scope(mapper.Eq("Tenant", "a")).Where(mapper.Gt("Priority", 1)).Count(t.Context()))(t)
	equal(t, store.Calls()[before:].String(), "count tickets$1 1")
}

func TestMakingAScopeTakesNoRequestAndFewAllocations(t *testing.T) {
	store := mock.NewStore()
	o := newOffice(t, newDB(t, store))
	cond := mapper.Eq("Tenant", "mine")
	before := len(store.AllCalls())
	if allocations := testing.AllocsPerRun(100, func() { o.all.Scope(cond) }); allocations > 10 {
		t.Errorf("Scope makes %v allocations", allocations)
	}
	equal(t, len(store.AllCalls()), before)
}

func BenchmarkScopedGet(b *testing.B) {
	db, err := mapper.Open(b.Context(), "mem:")
	if err != nil {
		b.Fatal(err)
	}
	defer db.Close()
	all, err := mapper.Register[ticket, int64](b.Context(), db)
	if err != nil {
		b.Fatal(err)
	}
	if err := all.Put(b.Context(), &ticket{ID: 1, Tenant: "a"}); err != nil {
		b.Fatal(err)
	}
	for _, scoped := range []bool{false, true} {
		b.Run(fmt.Sprint("scoped=", scoped), func(b *testing.B) {
			for b.Loop() {
				tickets := all
				if scoped {
					tickets = all.Scope(mapper.Eq("Tenant", "a"))
				}
				if _, err := tickets.Get(b.Context(), 1); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
