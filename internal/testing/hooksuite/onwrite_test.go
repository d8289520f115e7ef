package hooksuite_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

func TestEveryKindOfWriteCallsTheHook(t *testing.T) {
	type widerItem struct {
		_    struct{} `kv:"entity=items"`
		ID   int64    `kv:"key,auto"`
		N    int
		Note string
	}
	raise := func(v *item) error {
		v.N++
		return nil
	}
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		ctx := t.Context()
		seen := follow(register[item](t, db), itemN)
		items := register[item](t, db)
		ok(t, items.Insert(ctx, &item{ID: 1, N: 1}))
		fails(t, items.Insert(ctx, &item{ID: 1, N: 99}), mapper.ErrExists, "items 1")
		ok(t, items.Put(ctx, &item{ID: 1, N: 2}))
		must(items.Modify(ctx, 1, raise))(t)
		must(items.Where().Update(ctx, raise))(t)
		ok(t, register[widerItem](t, db).Put(ctx, &widerItem{ID: 1, N: 5, Note: "x"}))
		ok(t, items.Delete(ctx, 1, 7))
		must(items.Upsert(ctx, 2, raise))(t)
		must(items.Import(ctx, each(&item{ID: 2, N: 8})))(t)
		must(items.Where(mapper.Eq("N", 8)).Delete(ctx))(t)
		seen.has(t, ">1", "1>2", "2>3", "3>4", "4>5", "5>", ">1", "1>8", "8>")
	})
}

func TestSavingCascadesAndUnlinkingCallTheHook(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		ctx := t.Context()
		teams, members, items := register[team](t, db), register[member](t, db), register[item](t, db)
		seenTeams := follow(teams, func(v *team) string { return v.Name })
		seen := follow(members, func(m *member) string { return fmt.Sprint(m.Name, m.GuestOf) })
		members.OnWrite(func(ctx context.Context, _, _ *member) error { return items.Insert(ctx, &item{}) })
		ann := &member{Name: "ann"}
		ann.Team.Set(&team{ID: 1, Name: "red"})
		ok(t, members.Saving("Team").Put(ctx, ann))
		ok(t, members.Put(ctx, &member{Name: "bo", GuestOf: 1}))
		ok(t, teams.Delete(ctx, 1))
		seenTeams.has(t, ">red", "red>")
		seen.has(t, ">ann0", ">bo1", "ann0>", "bo1>bo0")
		equal(t, count(t, items), 4)
	})
}

func TestAHookReadsTheWholeWriteAndItsRelations(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		teams, members := register[team](t, db), register[member](t, db)
		var seen journal
		members.OnWrite(func(ctx context.Context, _, next *member) error {
			found, err := members.Where(mapper.Eq("Name", "bo")).First(ctx)
			if err != nil {
				return err
			}
			its, err := next.Team.Get(ctx)
			if err != nil {
				return err
			}
			seen.afterCommit(ctx, next.Name+" "+its.Name+" "+found.Name)
			return nil
		})
		ok(t, db.Update(t.Context(), func(ctx context.Context) error {
			return errors.Join(teams.Put(ctx, &team{ID: 1, Name: "red"}),
				members.Put(ctx, &member{Name: "ann", TeamID: 1}, &member{Name: "bo", TeamID: 1}))
		}))
		seen.has(t, "ann red bo", "bo red bo")
	})
}

func TestAHooksErrorUndoesTheWriteAndItsOwn(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		ctx := t.Context()
		teams, members, items := register[team](t, db), register[member](t, db), register[item](t, db)
		seen := follow(items, itemN)
		members.OnWrite(func(ctx context.Context, _, next *member) error {
			if err := items.Insert(ctx, &item{N: 1}); err != nil {
				return err
			}
			if next == nil || next.Name == "bad" {
				return errRefused
			}
			return nil
		})
		good := &member{Name: "good"}
		ok(t, db.Update(ctx, func(ctx context.Context) error {
			fails(t, members.Put(ctx, good, &member{ID: 9, Name: "bad"}), errRefused, "members 9")
			return teams.Put(ctx, &team{ID: 1})
		}))
		equal(t, good.ID, 0)
		equal(t, []int{count(t, teams), count(t, members), count(t, items)}, []int{1, 0, 0})
		seen.has(t)

		ok(t, members.Put(ctx, &member{Name: "good", TeamID: 1}))
		fails(t, teams.Delete(ctx, 1), errRefused, "members")
		equal(t, []int{count(t, teams), count(t, members), count(t, items)}, []int{1, 1, 1})
	})
}

func TestHooksRunInOrderOnCopies(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		items := register[item](t, db)
		var seen journal
		for _, name := range []string{"first", "second"} {
			items.OnWrite(func(ctx context.Context, _, next *item) error {
				seen.afterCommit(ctx, fmt.Sprint(name, next.N))
				next.N = 99
				return nil
			})
		}
		v := &item{N: 1}
		ok(t, items.Put(t.Context(), v))
		seen.has(t, "first1", "second1")
		equal(t, v.N, 1)
		equal(t, must(items.Get(t.Context(), v.ID))(t), v)
	})
}

func TestAHookThatPanicsGivesAnError(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		items := register[item](t, db)
		items.OnWrite(func(_ context.Context, old, _ *item) error { return fmt.Errorf("was %d", old.N) })
		err := items.Put(t.Context(), &item{ID: 1})
		fails(t, err, mapper.ErrInvalid, "items 1: an OnWrite hook panicked at ")
		fails(t, err, mapper.ErrInvalid, "onwrite_test.go:")
		equal(t, count(t, items), 0)
	})
}

func TestACircleOfHooksEnds(t *testing.T) {
	type collection = mapper.Collection[item, int64]
	circles := map[string]func(ctx context.Context, items *collection) error{
		"plain":    func(ctx context.Context, items *collection) error { return items.Put(ctx, &item{ID: 1}) },
		"branches": func(ctx context.Context, items *collection) error { return items.Put(ctx, &item{}, &item{}, &item{}) },
		"ignores errors": func(ctx context.Context, items *collection) error {
			_ = items.Put(ctx, &item{})
			_ = items.Put(ctx, &item{})
			return nil
		},
		"detached": func(ctx context.Context, items *collection) error {
			_ = items.Put(mapper.Detach(ctx), &item{})
			_ = items.Put(mapper.Detach(ctx), &item{})
			return nil
		},
		"another ctx": func(_ context.Context, items *collection) error { return items.Put(t.Context(), &item{}) },
	}
	for name, circle := range circles {
		t.Run(name, func(t *testing.T) {
			items := register[item](t, newDB(t, mock.NewStore()))
			calls := 0
			items.OnWrite(func(ctx context.Context, _, _ *item) error {
				calls++
				return circle(ctx, items)
			})
			fails(t, items.Put(t.Context(), &item{}), mapper.ErrInvalid, "64 deep")
			equal(t, calls, 64)
			equal(t, count(t, items), 0)
		})
	}
}

func TestACircleThroughDeletionsEnds(t *testing.T) {
	for name, of := range map[string]func(id int64) *member{
		"cascade": func(id int64) *member { return &member{Name: fmt.Sprint(id), TeamID: id} },
		"unlink":  func(id int64) *member { return &member{Name: fmt.Sprint(id), GuestOf: id} },
	} {
		t.Run(name, func(t *testing.T) {
			db := newDB(t, mock.NewStore())
			teams, members := register[team](t, db), register[member](t, db)
			addAndDelete := func(ctx context.Context) error {
				v := &team{}
				ok(t, teams.Put(ctx, v))
				return errors.Join(members.Put(ctx, of(v.ID)), teams.Delete(ctx, v.ID))
			}
			members.OnWrite(func(ctx context.Context, old, _ *member) error {
				if old == nil {
					return nil
				}
				return errors.Join(addAndDelete(ctx), addAndDelete(ctx))
			})
			fails(t, db.Update(t.Context(), addAndDelete), mapper.ErrInvalid, "64 deep")
			equal(t, count(t, members), 0)
		})
	}
}

func TestLongChainsThatEndAreNoCircle(t *testing.T) {
	type link struct {
		_      struct{} `kv:"entity=links"`
		ID     int64    `kv:"key"`
		Parent int64    `kv:"ref=links,ondelete=cascade"`
	}
	ctx := t.Context()
	db := newDB(t, mock.NewStore())
	links, items := register[link](t, db), register[item](t, db)
	teams, members := register[team](t, db), register[member](t, db)
	items.OnWrite(func(ctx context.Context, _, next *item) error {
		if next.N == 64 {
			return nil
		}
		return items.Put(ctx, &item{ID: 1, N: next.N + 1})
	})
	ok(t, items.Put(ctx, &item{ID: 1, N: 1}))
	equal(t, must(items.Get(ctx, 1))(t).N, 64)

	for id := int64(1); id <= 100; id++ {
		ok(t, links.Put(ctx, &link{ID: id, Parent: id - 1}))
		ok(t, teams.Put(ctx, &team{ID: id}))
		ok(t, members.Put(ctx, &member{Name: fmt.Sprint(id), TeamID: id}))
	}
	links.OnWrite(func(ctx context.Context, old, _ *link) error { return teams.Delete(ctx, old.ID) })
	ok(t, links.Delete(ctx, 1))
	equal(t, []int{count(t, links), count(t, teams), count(t, members)}, []int{0, 0, 0})
}

func TestBatchesMakeRoomForTheWritesOfHooks(t *testing.T) {
	eachAtomicDB(t, testBatches)
	t.Run("limited", func(t *testing.T) { testBatches(t, newDB(t, limited{mock.NewStore()})) })
}

// limited takes few writes in one commit.
type limited struct{ stores.Store }

func (s limited) Commit(ctx context.Context, b *stores.Batch) error {
	if len(b.Writes) > 40 {
		return stores.ErrTooLarge
	}
	return s.Store.Commit(ctx, b)
}

func testBatches(t *testing.T, db *mapper.DB) {
	const n = 110
	ctx := t.Context()
	items, teams := register[item](t, db), register[team](t, db)
	seen := follow(items, itemN)
	items.OnWrite(func(ctx context.Context, _, _ *item) error { return teams.Insert(ctx, &team{}, &team{}) })
	all := make([]*item, n)
	for i := range all {
		all[i] = &item{}
	}
	equal(t, must(items.Import(ctx, each(all...)))(t), n)
	equal(t, must(items.Where().Update(ctx, func(*item) error { return nil }))(t), n)
	equal(t, must(items.Where(mapper.Eq("N", 0)).Delete(ctx))(t), n)
	equal(t, len(seen.events), 3*n)
	equal(t, count(t, teams), 6*n)
}

func TestOnAShardedStoreAHookHasOneRecord(t *testing.T) {
	teststores.Sharded(t, func(t *testing.T, place *teststores.Place) {
		ctx := t.Context()
		db := newDB(t, place.Open(t))
		items, teams := register[item](t, db), register[team](t, db)
		items.OnWrite(func(ctx context.Context, _, next *item) error {
			if _, err := items.Get(ctx, next.ID); err != nil {
				return err
			}
			if next.N == 1 {
				return teams.Put(ctx, &team{ID: 1})
			}
			mapper.AfterCommit(ctx, func() {
				if err := teams.Put(mapper.Detach(ctx), &team{ID: next.ID}); err != nil {
					t.Error(err)
				}
			})
			return nil
		})
		err := items.Put(ctx, &item{ID: 1, N: 1}, &item{ID: 2}, &item{ID: 3})
		fails(t, err, mapper.ErrUnsupported, "items 1")
		equal(t, []int{count(t, items), count(t, teams)}, []int{2, 2})
	})
}

func TestAHookCanBeAddedWhileWritesRun(t *testing.T) {
	items := register[item](t, newDB(t, mock.NewStore()))
	var calls atomic.Int64
	var all sync.WaitGroup
	for i := range 8 {
		all.Go(func() {
			items.OnWrite(func(context.Context, *item, *item) error {
				calls.Add(1)
				return nil
			})
			if err := items.Put(t.Context(), &item{N: i}); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	calls.Store(0)
	ok(t, items.Put(t.Context(), &item{}))
	equal(t, calls.Load(), 8)
}

func TestMigrationsCallNoHook(t *testing.T) {
	ctx := t.Context()
	db := newDB(t, mock.NewStore())
	items := register[item](t, db)
	ok(t, items.Put(ctx, &item{ID: 1, N: 1}))
	seen := follow(items, itemN)
	ok(t, migrate.Run(ctx, db, []migrate.Step{{Name: "raise", Run: func(ctx context.Context, m *migrate.Migration) error {
		return errors.Join(
			migrate.Transform(ctx, m, func(old, next *item) error {
				next.N = old.N + 1
				return nil
			}),
			m.Once(ctx, "seed", func(ctx context.Context) error { return items.Put(ctx, &item{ID: 2}) }))
	}}}))
	seen.has(t)
	ok(t, items.Delete(ctx, 1))
	seen.has(t, "2>")
}

func TestADamagedRecordCountsAsAbsent(t *testing.T) {
	ctx := t.Context()
	store := mock.NewStore()
	items := register[item](t, newDB(t, store))
	ok(t, items.Put(ctx, &item{ID: 1}, &item{ID: 2}))
	var damage stores.Batch
	must(store.Scan(ctx, []stores.Range{{Space: "items"}}, func(_ int, e stores.Entry) (bool, error) {
		damage.Writes = append(damage.Writes, stores.Write{Space: "items", Key: slices.Clone(e.Key), Value: []byte(strings.Repeat("x", 20))})
		return true, nil
	}))(t)
	ok(t, store.Commit(ctx, &damage))
	seen := follow(items, itemN)
	ok(t, items.Put(ctx, &item{ID: 1, N: 5}))
	ok(t, items.Delete(ctx, 2))
	seen.has(t, ">5")
	equal(t, count(t, items), 1)
}

func TestTheHookOfAScopeSeesOnlyItsRecords(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		items := register[item](t, db)
		seen := follow(items.Scope(mapper.Ge("N", 10)), itemN)
		for _, n := range []int{1, 10, 11, 2, 3} {
			ok(t, items.Put(t.Context(), &item{ID: 1, N: n}))
		}
		seen.has(t, ">10", "10>11", "11>")

		seen = follow(items, itemN)
		ok(t, items.Scope(mapper.Eq("N", 4)).Delete(t.Context(), 1))
		ok(t, items.Scope(mapper.Eq("N", 3)).Delete(t.Context(), 1))
		seen.has(t, "3>")
	})
}

func TestAQueryDoesNotChangeWhatItsHooksAdd(t *testing.T) {
	const n = 2100 // more than the query reads at once
	ctx := t.Context()
	items := register[item](t, newDB(t, mock.NewStore()))
	all := make([]*item, n)
	for i := range all {
		all[i] = &item{}
	}
	ok(t, items.Put(ctx, all...))
	items.OnWrite(func(ctx context.Context, old, _ *item) error {
		if old == nil {
			return nil
		}
		if old.ID > 4*n {
			return errRefused
		}
		return items.Insert(ctx, &item{})
	})
	equal(t, must(items.Where(mapper.Eq("N", 0)).Delete(ctx))(t), n)
	equal(t, must(items.Where().Update(ctx, func(*item) error { return nil }))(t), n)
}
