package migratesuite_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kvmap/kvmap/codec"
	_ "github.com/kvmap/kvmap/codec/protobuf"
	"github.com/kvmap/kvmap/examples/protobuf/shoppb"
	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/mock"
)

type stepFunc = func(context.Context, *migrate.Migration) error

// add runs fn as the store's next step.
func add(t *testing.T, db *mapper.DB, fn stepFunc) error {
	t.Helper()
	status, err := migrate.Status(t.Context(), db, nil)
	ok(t, err)
	var steps []migrate.Step
	for _, s := range status {
		steps = append(steps, migrate.Step{Name: s.Name, Run: func(context.Context, *migrate.Migration) error { return errors.New("applied twice") }})
	}
	return migrate.Run(t.Context(), db, append(steps, migrate.Step{Name: fmt.Sprint("step ", len(steps)+1), Run: fn}))
}

func transform[Old, New any](fn func(*Old, *New) error, tags ...migrate.TypeTag) stepFunc {
	return func(ctx context.Context, m *migrate.Migration) error { return migrate.Transform(ctx, m, fn, tags...) }
}

// member is a user whose homes are an entity.
type member struct {
	_       struct{} `kv:"entity=members"`
	ID      int64    `kv:"key,auto"`
	Email   string   `kv:"unique"`
	City    string   `kv:"index"`
	Team    int64    `kv:"ref=teams,ondelete=restrict"`
	HomeIDs []int64  `kv:"ref=homes,ondelete=unlink"`
	Homes   []*home  `kv:"join=HomeIDs"`
	Version int      `kv:"version"`
}

type home struct {
	_      struct{} `kv:"entity=homes,codec=json"`
	ID     int64    `kv:"key,auto"`
	Street string   `kv:"index"`
}

func splitHomes(ctx context.Context, m *migrate.Migration) error {
	return migrate.Split(ctx, m, func(old *user, next *member, add func(*home) error) error {
		next.Email += "@example.com"
		for _, a := range old.Homes {
			h := &home{Street: a.Street}
			if err := add(h); err != nil {
				return err
			}
			next.HomeIDs = append(next.HomeIDs, h.ID)
		}
		return nil
	})
}

// wasSplit checks that splitHomes has done each of n users exactly once.
func wasSplit(t *testing.T, db *mapper.DB, n int) {
	t.Helper()
	members := list(t, register[member, int64](t, db).With("Homes"))
	equal(t, len(members), n)
	for i, m := range members {
		equal(t, fmt.Sprintln(m.Email, m.Version, len(m.Homes), m.Homes[0].Street), fmt.Sprintf("u%d@example.com 2 2 s%[1]d\n", i+1))
	}
	equal(t, len(list(t, register[home, int64](t, db), mapper.Eq("Street", "shared"))), n)
	sound(t, db)
}

func TestSplitMakesAnEntityOfAList(t *testing.T) {
	teststores.Each(t, func(t *testing.T, place *teststores.Place) {
		t.Parallel()
		store := place.Open(t)
		db, users := seed(t, store, 120)
		ok(t, add(t, db, splitHomes))
		wasSplit(t, db, 120)
		fresh := &member{Email: "new", Homes: []*home{{Street: "new"}}}
		ok(t, register[member, int64](t, db).Saving("Homes").Put(t.Context(), fresh))
		equal(t, fresh.ID > 120 && fresh.HomeIDs[0] > 240, true)
		fails(t, register[team, int64](t, db).Delete(t.Context(), 1), mapper.ErrReferenced)
		fails(t, second(users.Get(t.Context(), 1)), mapper.ErrSchema)
		fails(t, second(mapper.Register[user, int64](t.Context(), open(t, store))), mapper.ErrSchema)
	})
}

func TestRenameAndDropNestedFields(t *testing.T) {
	type place struct {
		Road string `kv:"index"`
	}
	type next struct {
		_      struct{} `kv:"entity=users"`
		Number int64    `kv:"key,auto"`
		Email  string   `kv:"unique"`
		Team   int64    `kv:"ref=groups,ondelete=restrict"`
		Places []place
		Rev    int `kv:"version"`
	}
	type group struct {
		_     struct{} `kv:"entity=groups,codec=json"`
		ID    int64    `kv:"key,auto"`
		Title string
	}
	ctx := t.Context()
	store := mock.NewStore()
	db, _ := seed(t, store, 3)
	ok(t, add(t, db, func(ctx context.Context, m *migrate.Migration) error {
		return errors.Join(
			m.RenameField(ctx, "users", "Homes.Street", "Road"), m.DropField(ctx, "users", "Homes.Zip"), m.RenameField(ctx, "users", "Homes", "Places"),
			m.DropField(ctx, "users", "City"), m.RenameField(ctx, "users", "ID", "Number"), m.RenameField(ctx, "users", "Version", "Rev"),
			m.RenameField(ctx, "teams", "Name", "Title"), m.RenameEntity(ctx, "teams", "groups"), m.DropEntity(ctx, "sessions"))
	}))
	sound(t, db)
	equal(t, list(t, register[next, int64](t, db), mapper.Contains("Places.Road", "s2")), []*next{{Number: 2, Email: "u2", Team: 1, Places: []place{{"s2"}, {"shared"}}, Rev: 1}})
	groups := register[group, int64](t, db)
	equal(t, list(t, groups), []*group{{ID: 1, Title: "core"}})
	fails(t, groups.Delete(ctx, 1), mapper.ErrReferenced)
	fails(t, second(mapper.Register[session, string](ctx, db)), mapper.ErrSchema)
	spaces, err := store.Spaces(ctx)
	ok(t, err)
	equal(t, strings.Count(fmt.Sprint(spaces), "users$"), 3)

	type withZip struct {
		_      struct{} `kv:"entity=users"`
		Number int64    `kv:"key"`
		Places []struct {
			Road string
			Zip  int
		}
	}
	fails(t, second(mapper.Register[withZip, int64](ctx, db)), mapper.ErrSchema)
	ok(t, add(t, db, func(ctx context.Context, m *migrate.Migration) error { return migrate.Redeclare[session](ctx, m) }))
	equal(t, len(list(t, register[session, string](t, db))), 0)
}

func TestRenameReachesOneUseOfAStructAndAllOfItself(t *testing.T) {
	type node struct {
		Name string
		Kids map[string]*node
	}
	type renamed struct {
		Label string
		Kids  map[string]*renamed
	}
	type before struct {
		_    struct{} `kv:"entity=trees"`
		ID   int      `kv:"key"`
		A, B node
	}
	type after struct {
		_  struct{} `kv:"entity=trees"`
		ID int      `kv:"key"`
		A  renamed
		B  node
	}
	db := open(t, mock.NewStore())
	tree := node{"top", map[string]*node{"k": {Name: "kid"}}}
	ok(t, register[before, int](t, db).Put(t.Context(), &before{ID: 1, A: tree, B: tree}))
	ok(t, add(t, db, func(ctx context.Context, m *migrate.Migration) error {
		return m.RenameField(ctx, "trees", "A.Name", "Label")
	}))
	equal(t, list(t, register[after, int](t, db)), []*after{{ID: 1, A: renamed{"top", map[string]*renamed{"k": {Label: "kid"}}}, B: tree}})
}

type byEmail struct {
	_     struct{} `kv:"entity=users,codec=json"`
	ID    int64
	Email string `kv:"key"`
	City  string
	Team  int64 `kv:"ref=teams,ondelete=cascade"`
	Homes []struct {
		Street string
		Zip    string
	}
	Version int
}

func TestTransformChangesKeyCodecTypeAndOnDelete(t *testing.T) {
	ctx := t.Context()
	db, _ := seed(t, mock.NewStore(), 3)
	fails(t, second(mapper.Register[byEmail, string](ctx, db)), mapper.ErrSchema)
	fails(t, add(t, db, transform[user, byEmail](nil)), mapper.ErrInvalid)
	ok(t, add(t, db, transform(func(old *user, next *byEmail) error {
		for i, a := range old.Homes {
			next.Homes[i].Zip = fmt.Sprintf("%05d", a.Zip)
		}
		return nil
	})))
	sound(t, db)
	users := register[byEmail, string](t, db)
	u, err := users.Get(ctx, "u2")
	ok(t, err)
	equal(t, fmt.Sprintln(u.ID, u.City, u.Homes), "2 c2 [{s2 00002} {shared 00000}]\n")
	ok(t, register[team, int64](t, db).Delete(ctx, 1))
	equal(t, len(list(t, users)), 0)
}

func TestTransformKeepsAFieldThatLosesItsPointer(t *testing.T) {
	type optional struct {
		_    struct{} `kv:"entity=notes"`
		ID   int      `kv:"key"`
		Text *string
		Home *address
	}
	type required struct {
		_    struct{} `kv:"entity=notes"`
		ID   int      `kv:"key"`
		Text string
		Home address
	}
	db := open(t, mock.NewStore())
	ok(t, register[optional, int](t, db).Put(t.Context(), &optional{ID: 1, Text: new("hi"), Home: &address{"s", 1}}, &optional{ID: 2}))
	ok(t, add(t, db, transform(func(*optional, *required) error { return nil })))
	equal(t, list(t, register[required, int](t, db)), []*required{{ID: 1, Text: "hi", Home: address{"s", 1}}, {ID: 2}})
}

func TestRedeclareEndsAndBeginsExpiry(t *testing.T) {
	type lasting struct {
		_     struct{} `kv:"entity=sessions"`
		Token string   `kv:"key"`
		Until time.Time
	}
	ctx := t.Context()
	db, _ := seed(t, mock.NewStore(), 0)
	fails(t, second(mapper.Register[lasting, string](ctx, db)), mapper.ErrSchema)
	ok(t, add(t, db, func(ctx context.Context, m *migrate.Migration) error { return migrate.Redeclare[lasting](ctx, m) }))
	sound(t, db)
	sessions := register[lasting, string](t, db)
	ok(t, sessions.Put(ctx, &lasting{Token: "past", Until: time.Unix(1, 0)}))
	equal(t, len(list(t, sessions)), 2)
	ok(t, add(t, db, func(ctx context.Context, m *migrate.Migration) error { return migrate.Redeclare[session](ctx, m) }))
	equal(t, list(t, register[session, string](t, db)), []*session{{Token: "s", Until: farOff}})
	sound(t, db)
}

type plugin struct{ codec.Codec }

func (plugin) Name() string { return "plugin" }

func init() {
	json, _ := codec.Lookup("json")
	codec.Register(plugin{json})
}

func TestTransformServesPluginsAndMessages(t *testing.T) {
	type note struct {
		_    struct{} `kv:"entity=notes,codec=plugin"`
		ID   int      `kv:"key"`
		Text string
	}
	type memo struct {
		_    struct{} `kv:"entity=notes"`
		ID   int      `kv:"key"`
		Body string   `kv:"index"`
	}
	ctx := t.Context()
	db := open(t, mock.NewStore())
	ok(t, register[note, int](t, db).Put(ctx, &note{ID: 1, Text: "hi"}))
	fails(t, add(t, db, func(ctx context.Context, m *migrate.Migration) error { return m.DropField(ctx, "notes", "Text") }), mapper.ErrUnsupported)
	ok(t, add(t, db, transform(func(old *note, next *memo) error { next.Body = old.Text; return nil })))
	equal(t, list(t, register[memo, int](t, db), mapper.Eq("Body", "hi")), []*memo{{ID: 1, Body: "hi"}})

	tags := []migrate.TypeTag{migrate.Tag[shoppb.Product]("_", "entity=drafts"), migrate.Tag[shoppb.Product]("Id", "key")}
	ok(t, add(t, db, transform(func(old *memo, next *shoppb.Product) error {
		next.Id = int64(old.ID)
		next.Name = old.Body
		return nil
	}, tags...)))
	ok(t, add(t, db, transform(func(_, next *shoppb.Product) error { next.Name += "!"; return nil }, tags...)))
	ok(t, add(t, db, func(ctx context.Context, m *migrate.Migration) error {
		return m.RenameEntity(ctx, "drafts", "products")
	}))
	products, err := mapper.Register[shoppb.Product, int64](ctx, db, mapper.Tag("_", "entity=products"), mapper.Tag("Id", "key"))
	ok(t, err)
	equal(t, list(t, products)[0].GetName(), "hi!")
}

func TestRefusedChangeLeavesTheStoreAsItWas(t *testing.T) {
	type narrow struct {
		_  struct{} `kv:"entity=users"`
		ID int64    `kv:"key"`
	}
	last := func(change func(*user) error) stepFunc {
		return transform(func(old, next *user) error {
			if old.ID < 150 {
				return nil
			}
			return change(next)
		})
	}
	failure := errors.New("no")
	cases := map[string]struct {
		run  stepFunc
		want error
	}{
		"function fails":   {last(func(*user) error { return failure }), failure},
		"same key":         {last(func(u *user) error { u.ID = 1; return nil }), mapper.ErrExists},
		"same unique":      {last(func(u *user) error { u.Email = "u1"; return nil }), mapper.ErrExists},
		"broken reference": {last(func(u *user) error { u.Team = 9; return nil }), mapper.ErrInvalid},
		"referenced key":   {transform(func(_, next *team) error { next.ID++; return nil }), mapper.ErrInvalid},
		"zero key":         {transform(func(_, next *session) error { next.Token = ""; return nil }), mapper.ErrInvalid},
		"unknown fields":   {transform[narrow, narrow](nil), mapper.ErrSchema},
		"drop the key":     {func(ctx context.Context, m *migrate.Migration) error { return m.DropField(ctx, "users", "ID") }, mapper.ErrInvalid},
		"drop a target":    {func(ctx context.Context, m *migrate.Migration) error { return m.DropEntity(ctx, "teams") }, mapper.ErrReferenced},
		"drop a ref index": {func(ctx context.Context, m *migrate.Migration) error { return m.DropIndex(ctx, "users", "Team") }, mapper.ErrInvalid},
		"onto a field": {func(ctx context.Context, m *migrate.Migration) error {
			return m.RenameField(ctx, "users", "City", "Email")
		}, mapper.ErrExists},
		"onto an entity": {func(ctx context.Context, m *migrate.Migration) error { return m.RenameEntity(ctx, "users", "teams") }, mapper.ErrExists},
	}
	store := mock.NewStore()
	db, users := seed(t, store, 150)
	want := list(t, users)
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			fails(t, add(t, db, c.run), c.want)
			equal(t, list(t, users), want)
			ok(t, users.Delete(t.Context(), 999))
			spaces, err := store.Spaces(t.Context())
			ok(t, err)
			equal(t, strings.Count(fmt.Sprint(spaces), "users$"), 4)
		})
	}
	sound(t, db)
}
