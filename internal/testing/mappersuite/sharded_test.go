package mappersuite_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/lazy"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

func eachShardedStore(t *testing.T, test func(t *testing.T, store stores.Store)) {
	t.Helper()
	teststores.Sharded(t, onStore(test))
}

func eachShardedDB(t *testing.T, test func(t *testing.T, db *mapper.DB)) {
	t.Helper()
	teststores.Sharded(t, onDB(test))
}

type digest struct {
	_        struct{}           `kv:"entity=digests"`
	ID       int                `kv:"key,auto"`
	Version  int                `kv:"version"`
	Keys     []int              `kv:"ref=articles"`
	Articles lazy.Many[article] `kv:"join=Keys"`
}

func digestOf(articles ...*article) *digest {
	d := new(digest)
	d.Articles.Set(articles)
	return d
}

// wantFailed demands the records that an error lists, each as "entity key" with its kind.
func wantFailed(t *testing.T, err error, want map[string]error) {
	t.Helper()
	partial, found := errors.AsType[*mapper.PartialError](err)
	if !found || len(partial.Failed) != len(want) {
		t.Fatalf("got %v, want failures of %v", err, want)
	}
	for _, e := range partial.Failed {
		kind := want[fmt.Sprint(e.Entity, " ", e.Key)]
		fails(t, e, kind)
		fails(t, err, kind)
	}
}

func TestRegisterOnAShardedStoreRefusesWhatItCannotKeep(t *testing.T) {
	type child struct {
		_      struct{} `kv:"entity=children"`
		Parent int      `kv:"key,ref=parents"`
	}
	type parent struct {
		_        struct{} `kv:"entity=parents"`
		ID       int      `kv:"key"`
		Children []*child `kv:"backref=Parent"`
	}
	type gate struct {
		_    struct{} `kv:"entity=gates"`
		ID   int      `kv:"key"`
		Key  int      `kv:"ref=passes"`
		Pass *pass    `kv:"join=Key"`
	}
	eachShardedStore(t, func(t *testing.T, store stores.Store) {
		db := newDB(t, store)
		for _, tag := range [][3]string{
			{"Name", "index", "an index"}, {"Name", "unique", "unique"}, {"_", "index=Name+ID", "an index"},
			{"Name", "ref=countries,ondelete=cascade", "ondelete"},
		} {
			err := registerError[named[int], int](t, db, mapper.Tag("_", "entity=notes"), mapper.Tag(tag[0], tag[1]))
			fails(t, err, mapper.ErrUnsupported, "notes", "field Name", "unordered", tag[2])
		}
		fails(t, registerError[parent, int](t, db), mapper.ErrUnsupported, "field Children", "backref")
		fails(t, registerError[gate, int](t, db), mapper.ErrUnsupported, "passes", "field Token")
		wantEqual(t, storedEntries(t, store, "$catalog"), nil)
	})
}

func TestProgramsRegisterAtOnceOnAShardedStore(t *testing.T) {
	eachShardedStore(t, func(t *testing.T, store stores.Store) {
		together(t, 8, func(int) error { return registerError[person, int64](t, newDB(t, store)) })
		wantEqual(t, len(storedEntries(t, store, "$catalog")), 3)
	})
}

func TestRegisterOnAShardedStoreCarriesOnAfterAConflictOrAFailure(t *testing.T) {
	store := mock.NewShardedStore()
	db := newDB(t, store)
	store.On(mock.Commit).In("$catalog").Nth(2).Fail(nil)
	fails(t, registerError[person, int64](t, db), mock.ErrInjected)
	conflict := store.On(mock.Commit).In("$catalog").Nth(2).Conflict()
	register[person, int64](t, db)
	wantEqual(t, []int{conflict.Struck(), len(storedEntries(t, store, "$catalog"))}, []int{1, 3})
}

func TestAShardedWriteDoesEachRecordOnItsOwn(t *testing.T) {
	eachShardedDB(t, func(t *testing.T, db *mapper.DB) {
		ctx := t.Context()
		articles := register[article, int](t, db)
		a := &article{ID: 1}
		b := &article{ID: 2}
		ok(t, articles.Insert(ctx, a, b))
		fresh := &article{}
		stale := &article{ID: 2}
		odd := &article{Version: 7}
		err := articles.Put(ctx, fresh, a, stale, odd)
		wantFailed(t, err, map[string]error{"articles 2": mapper.ErrConflict, "articles 4": mapper.ErrConflict})
		wantPlace(t, err, "articles", 2, "Version")
		wantEqual(t, []*article{fresh, a, stale, odd}, []*article{{ID: 3, Version: 1}, {ID: 1, Version: 2}, {ID: 2}, {Version: 7}})

		late := &article{ID: 10}
		err = articles.Insert(ctx, &article{ID: 1}, late, &article{ID: 11}, &article{ID: 11})
		wantFailed(t, err, map[string]error{"articles 1": mapper.ErrExists, "articles 11": mapper.ErrExists})
		wantEqual(t, fetchAll(t, articles), []*article{a, b, fresh, late})

		ok(t, articles.Delete(ctx, 1, 1, 9, 3))
		wantEqual(t, fetchAll(t, articles), []*article{b, late})
	})
}

func TestAShardedWriteIsValidatedAsAWhole(t *testing.T) {
	eachShardedDB(t, func(t *testing.T, db *mapper.DB) {
		bank := txOpen(t, db)
		fails(t, bank.Put(t.Context(), &txAccount{ID: 1}, &txAccount{ID: 2, Balance: -1}), errTxOverdrawn)
		fails(t, bank.Put(t.Context(), &txAccount{ID: 1}, nil), mapper.ErrInvalid, "nil")
		wantCount(t, bank.Collection, 0)
	})
}

func TestAParentIsSkippedIfItsRelatedRecordFails(t *testing.T) {
	eachShardedDB(t, func(t *testing.T, db *mapper.DB) {
		ctx := t.Context()
		digests := register[digest, int](t, db).Saving("Articles")
		good := &article{ID: 1}
		stale := &article{ID: 2, Version: 5}
		whole := digestOf(good)
		broken := digestOf(good, stale)
		wantFailed(t, digests.Put(ctx, whole, broken), map[string]error{"articles 2": mapper.ErrConflict, "digests 2": mapper.ErrSkipped})
		wantEqual(t, []int{whole.ID, whole.Version, good.Version, broken.ID, broken.Version, len(broken.Keys)}, []int{1, 1, 1, 0, 0, 0})
		wantCount(t, digests, 1)
		fails(t, register[digest, int](t, db).Put(ctx, broken), mapper.ErrInvalid, "Saving") // its field is still unsaved

		stale.Version = 0
		ok(t, digests.Put(ctx, broken))
		wantEqual(t, loaded(t, &fetch(t, digests, broken.ID).Articles), []*article{{ID: 1, Version: 2}, {ID: 2, Version: 1}})
	})
}

func TestAShardedWriteCommitsEachLevelAtOnceAndParentsLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := mock.NewShardedStore()
		digests := register[digest, int](t, newDB(t, store)).Saving("Articles")
		ok(t, digests.Put(t.Context(), digestOf(&article{}))) // reserves keys
		store.ResetCalls()
		store.On(mock.Commit).Always().Delay(time.Second)
		start := time.Now()
		ok(t, digests.Put(t.Context(), digestOf(&article{}, &article{}), digestOf(&article{})))
		wantEqual(t, time.Since(start), 2*time.Second)
		wantCalls(t, store, "commit articles 1; commit articles 1; commit articles 1; commit digests 1; commit digests 1")
	})
}

func TestAShardedWriteKeepsTheKeyOfARecordThatMayBeStored(t *testing.T) {
	store := mock.NewShardedStore()
	digests := register[digest, int](t, newDB(t, store)).Saving("Articles")
	a := &article{}
	d := digestOf(a)
	store.On(mock.Commit).In("articles").FailAfter(nil)
	wantFailed(t, digests.Put(t.Context(), d), map[string]error{"articles 1": mapper.ErrUnknownOutcome, "digests 1": mapper.ErrSkipped})
	wantEqual(t, []int{a.ID, a.Version, d.ID}, []int{1, 0, 0})
	wantEqual(t, store.Calls().Count(mock.Commit), 1)
}

func TestAParentFollowsARelatedRecordWhoseGeneratedKeyWasTaken(t *testing.T) {
	eachShardedStore(t, func(t *testing.T, store stores.Store) {
		ctx := t.Context()
		digests := register[digest, int](t, newDB(t, store)).Saving("Articles")
		ok(t, digests.Put(ctx, digestOf(&article{}))) // reserves the keys that follow
		theirs := register[article, int](t, newDB(t, store))
		ok(t, theirs.Put(ctx, &article{ID: 2, Title: "theirs"}))
		mine := []*article{{Title: "a"}, {Title: "b"}}
		d := digestOf(mine...)
		ok(t, digests.Insert(ctx, d))
		wantEqual(t, loaded(t, &fetch(t, digests, d.ID).Articles), mine)
		wantEqual(t, []int{mine[0].Version, mine[1].Version, d.Version}, []int{1, 1, 1})
		wantEqual(t, fetch(t, theirs, 2).Title, "theirs")
		wantCount(t, theirs, 4)
	})
}

func TestACircleOnAShardedStoreNeedsItsKeys(t *testing.T) {
	eachShardedDB(t, func(t *testing.T, db *mapper.DB) {
		ctx := t.Context()
		people := register[person, int64](t, db).Saving("Friend.Friend")
		ada := &person{}
		bob := &person{}
		vain := &person{}
		ada.Friend.Set(bob)
		bob.Friend.Set(ada)
		vain.Friend.Set(vain)
		fails(t, people.Put(ctx, vain, ada), mapper.ErrUnsupported, "circle")
		wantEqual(t, []int64{ada.ID, bob.ID, vain.ID}, []int64{0, 0, 0})
		wantCount(t, people, 0)

		ada.ID = 100
		bob.ID = 101
		ok(t, people.Put(ctx, vain, ada))
		wantEqual(t, []int64{*fetch(t, people, 100).FriendKey, *fetch(t, people, 101).FriendKey, *vain.FriendKey}, []int64{101, 100, vain.ID})
	})
}

func TestShardedDeletesAndImportsListTheKeysThatFailed(t *testing.T) {
	ctx := t.Context()
	store := mock.NewShardedStore()
	notes := keyedAs[int](t, newDB(t, store), "notes")
	// failing demands that the keys listed are those whose records are, or are not, there.
	failing := func(err error, n int, present bool) {
		t.Helper()
		fails(t, err, mock.ErrInjected, "notes")
		partial, _ := errors.AsType[*mapper.PartialError](err)
		wantEqual(t, len(partial.Failed), n)
		for _, e := range partial.Failed {
			wantEqual(t, errorOf(notes.Get(ctx, e.Key.(int))) == nil, present)
		}
	}
	store.On(mock.Commit).Nth(3).Times(7).Fail(nil)
	n, err := notes.Import(ctx, generated(1000, func(i int) *named[int] { return &named[int]{ID: i + 1} }))
	failing(err, 7, false)
	fails(t, err, mock.ErrInjected, "7 failed", "and 2 more")
	wantEqual(t, n, 93)
	wantCount(t, notes, 93)

	all := fetchAll(t, notes)
	store.On(mock.Commit).Fail(nil)
	failing(notes.Delete(ctx, all[0].ID, all[1].ID, all[2].ID), 1, true)
	store.On(mock.Commit).Times(2).Fail(nil)
	n, err = notes.Where(mapper.Gt("ID", 0)).Delete(ctx)
	failing(err, 2, true)
	wantEqual(t, n, 89)
	wantCount(t, notes, 2)
}

func TestARecordTooLargeForAShardedStoreFailsAlone(t *testing.T) {
	eachShardedStore(t, func(t *testing.T, store stores.Store) {
		notes := keyedAs[string](t, newDB(t, store), "notes")
		long := strings.Repeat("k", store.Capabilities().MaxKey)
		n, err := notes.Import(t.Context(), generated(3, func(i int) *named[string] { return &named[string]{ID: []string{"a", long, "b"}[i]} }))
		wantFailed(t, err, map[string]error{"notes " + long: mapper.ErrTooLarge})
		wantEqual(t, n, 2)
	})
}

type bomb struct{ Armed bool }

func (b bomb) MarshalText() ([]byte, error) {
	if b.Armed {
		panic("boom")
	}
	return nil, nil
}

func (*bomb) UnmarshalText([]byte) error { return nil }

func TestAPanicInAShardedWriteReachesTheCaller(t *testing.T) {
	type crate struct {
		ID   int `kv:"key,auto"`
		Load bomb
	}
	crates := program[crate](t, mock.NewShardedStore(), "msgpack")
	armed := &crate{Load: bomb{true}}
	defer func() { wantEqual(t, []any{recover(), armed.ID}, []any{"boom", 0}) }()
	ok(t, crates.Put(t.Context(), &crate{}, armed))
}

func TestATransactionOnAShardedStoreTakesOneRecord(t *testing.T) {
	eachShardedDB(t, func(t *testing.T, db *mapper.DB) {
		bank := txOpen(t, db, 10, 20)
		for phrase, calls := range map[string][]func(context.Context) error{
			"only one record": {
				func(ctx context.Context) error { return errors.Join(bank.add(ctx, 1, 1), bank.add(ctx, 2, -1)) },
				func(ctx context.Context) error { return errors.Join(errorOf(bank.Get(ctx, 2)), bank.add(ctx, 1, 1)) },
				func(ctx context.Context) error { return bank.Put(ctx, &txAccount{ID: 1}, &txAccount{ID: 3}) },
				func(ctx context.Context) error { return bank.Delete(ctx, 1, 2) },
				func(ctx context.Context) error { return errorOf(bank.Where(mapper.In("ID", 1, 2)).Delete(ctx)) },
				func(ctx context.Context) error {
					return errorOf(bank.Import(ctx, generated(2, func(i int) *txAccount { return &txAccount{ID: i + 1} })))
				},
			},
			"cannot scan": {
				func(ctx context.Context) error { return errorOf(bank.Where().List(ctx)) },
				func(ctx context.Context) error { return errorOf(bank.Where().Count(ctx)) },
				func(ctx context.Context) error { return errorOf(bank.Where(mapper.Gt("Balance", 0)).Delete(ctx)) },
			},
		} {
			for _, call := range calls {
				fails(t, db.Update(t.Context(), call), mapper.ErrUnsupported, phrase)
				bank.holds(t.Context(), t, 10, 20)
			}
		}
		fails(t, db.View(t.Context(), func(ctx context.Context) error { return errorOf(bank.GetMany(ctx, []int{1, 2})) }), mapper.ErrUnsupported)

		ok(t, db.View(t.Context(), func(ctx context.Context) error { return errorOf(bank.Get(ctx, 1)) }))
		ok(t, db.Update(t.Context(), func(ctx context.Context) error { return errors.Join(bank.add(ctx, 1, 1), bank.add(ctx, 1, 2)) }))
		bank.holds(t.Context(), t, 13, 20)
	})
}

func TestModifyOnAShardedStoreJoinsOutsideItsTransaction(t *testing.T) {
	eachShardedDB(t, func(t *testing.T, db *mapper.DB) {
		ctx := t.Context()
		people := register[person, int64](t, db).With("Homes")
		ada := &person{Homes: []*address{{Street: "a"}, {Street: "b"}}}
		ok(t, people.Saving("Homes").Put(ctx, ada))
		ok(t, errorOf(people.Modify(ctx, ada.ID, func(p *person) error { p.Name = streets(p.Homes); return nil })))
		wantEqual(t, fetch(t, people, ada.ID).Name, streets(ada.Homes))

		rename := func(p *person) error {
			p.Name = "lost"
			p.Homes[0].Street = "lost"
			return nil
		}
		fails(t, errorOf(people.Saving("Homes").Modify(ctx, ada.ID, rename)), mapper.ErrUnsupported)
		fails(t, db.Update(ctx, func(ctx context.Context) error { return errorOf(people.Modify(ctx, ada.ID, rename)) }), mapper.ErrUnsupported)

		n, err := people.Where().Filter(func(p *person) bool { return p.Name == streets(p.Homes) && p.Name != "lost" }).Delete(ctx)
		ok(t, err)
		wantEqual(t, n, 1)
	})
}

func TestModifyOnAShardedStoreJoinsPastTheCache(t *testing.T) {
	ctx := t.Context()
	store := mock.NewShardedStore()
	people := register[person, int64](t, newDB(t, store, mapper.Cache(1<<20, time.Hour))).With("Homes")
	ada := &person{Homes: []*address{{Street: "old"}}}
	ok(t, people.Saving("Homes").Put(ctx, ada))
	for len(store.Calls()) > 0 { // until the cache has taken both in
		store.ResetCalls()
		fetch(t, people, ada.ID)
	}
	ok(t, register[address, int64](t, newDB(t, store.Shared())).Put(ctx, &address{ID: ada.Homes[0].ID, Street: "new"}))
	ok(t, errorOf(people.Modify(ctx, ada.ID, func(p *person) error { wantEqual(t, streets(p.Homes), "new"); return nil })))
}

func TestQueryDeleteOnAShardedStoreRunsOneFilterAtATime(t *testing.T) {
	calls := 0
	n, err := qItems(t, newDB(t, mock.NewShardedStore()), 200).Where().Filter(func(*qItem) bool { calls++; return true }).Delete(t.Context())
	ok(t, err)
	wantEqual(t, []int{n, calls}, []int{200, 400})
}

func TestAnOldProgramOnAShardedStoreLearnsOfANewOneFromItsRecords(t *testing.T) {
	type newThing struct {
		ID      int `kv:"key"`
		Name    string
		Version int       `kv:"version"`
		Until   time.Time `kv:"expires"`
	}
	eachShardedStore(t, func(t *testing.T, store stores.Store) {
		ctx := t.Context()
		until := time.Now().Add(time.Hour).Truncate(time.Second).UTC()
		putter := program[named[int]](t, store, "json")
		modifier := program[named[int]](t, store, "msgpack")
		plugin := program[named[int]](t, store, "stdjson")
		next := program[newThing](t, store, "msgpack")
		ok(t, next.Put(ctx, &newThing{ID: 1, Until: until}, &newThing{ID: 2, Until: until}, &newThing{ID: 3, Until: until}))

		ok(t, putter.Put(ctx, &named[int]{1, "a"}, &named[int]{2, "b"}))
		ok(t, errorOf(modifier.Modify(ctx, 3, func(v *named[int]) error { v.Name = "c"; return nil })))
		fails(t, plugin.Put(ctx, &named[int]{3, "lost"}), mapper.ErrSchema, "stdjson")
		wantEqual(t, fetchAll(t, next), []*newThing{{1, "a", 2, until}, {2, "b", 2, until}, {3, "c", 2, until}})
		for _, e := range storedEntries(t, store, "things") {
			wantEqual(t, e.Expires, until.UnixMilli())
		}
	})
}

func TestARecordNewerThanTheCatalogIsNotReplaced(t *testing.T) {
	ctx := t.Context()
	store := mock.NewShardedStore()
	program[named[int]](t, store, "msgpack")
	ok(t, program[named[int]](t, store, "json").Put(ctx, &named[int]{1, "a"}))
	ok(t, store.DropSpace(ctx, "$catalog"))
	things := program[named[int]](t, store, "json")
	fails(t, things.Put(ctx, &named[int]{1, "b"}), mapper.ErrSchema, "things 1", "newer than the catalog")
	ok(t, things.Delete(ctx, 1))
	ok(t, things.Put(ctx, &named[int]{1, "b"}))
}

func TestVerifyScansAShardedStore(t *testing.T) {
	eachShardedStore(t, func(t *testing.T, store stores.Store) {
		ctx := t.Context()
		db := newDB(t, store)
		digests := register[digest, int](t, db).Saving("Articles")
		ok(t, digests.Put(ctx, digestOf(&article{ID: 1}, &article{ID: 2}), digestOf(&article{ID: 3})))
		wantSound(t, db)
		ok(t, register[article, int](t, db).Delete(ctx, 2, 3))
		e := storedEntries(t, store, "articles")[0]
		qTamper(t, store, stores.Write{Space: "articles", Key: e.Key, Value: slices.Concat(e.Value, []byte{0})})
		qProblems(t, db, "bad record: articles 1 ", "dangling reference: digests 1 Keys", "dangling reference: digests 2 Keys")
	})
}
