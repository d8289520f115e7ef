package engine_test

import (
	"context"
	"errors"
	"iter"
	"testing"

	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/internal/testing/enginetest"
	"github.com/kvmap/kvmap/mock"
)

type item struct {
	_    struct{} `kv:"entity=items"`
	ID   int64    `kv:"key"`
	Rank int      `kv:"index"`
}

// plainItem has no index, so a sharded store takes it.
type plainItem struct {
	_  struct{} `kv:"entity=items"`
	ID int64    `kv:"key"`
}

// fixture is a store of items, whose ranks equal their keys at first.
type fixture struct {
	store *mock.Store
	db    *engine.DB
	items *engine.Collection
}

func newFixture(t *testing.T, n int) fixture {
	f := fixture{store: mock.NewStore()}
	f.db = engine.New(f.store)
	f.items = enginetest.Register[item](t, f.db)
	enginetest.Equal(t, enginetest.Must(f.items.Import(t.Context(), sequence(n, nil), nil)), n)
	return f
}

// sequence yields the items from 1 to n, and then an error unless that is nil.
func sequence(n int, last error) iter.Seq2[mem.Pointer, error] {
	return func(yield func(mem.Pointer, error) bool) {
		for i := 1; i <= n; i++ {
			if !yield(mem.Of(&item{ID: int64(i), Rank: i}), nil) {
				return
			}
		}
		if last != nil {
			yield(nil, last)
		}
	}
}

func (f fixture) rankedAbove(rank int) *engine.Query {
	conds := []query.Cond{{Op: query.Gt, Field: "Rank", Value: rank}}
	return &engine.Query{Collection: f.items, Spec: query.Spec{Conds: conds, Order: []string{"Rank"}}}
}

func (f fixture) put(ctx context.Context, it *item) error {
	return f.items.Put(ctx, []mem.Pointer{mem.Of(it)}, nil, false)
}

func keys(ids ...int64) engine.Keys { return engine.Keys{First: mem.Data(ids), Len: len(ids)} }

// idsOf gives 0 for nil.
func idsOf(items []mem.Pointer) []int64 {
	ids := make([]int64, len(items))
	for i, it := range mem.Typed[item](items) {
		if it != nil {
			ids[i] = it.ID
		}
	}
	return ids
}

func TestAMissingRecordIsNamedByItsKey(t *testing.T) {
	f := newFixture(t, 1)
	_, err := f.items.Get(t.Context(), mem.Of(new(int64(7))), nil)
	enginetest.Want(t, err, errs.ErrNotFound)
	enginetest.Equal(t, err.Error(), "items 7: not found")
}

func TestGetManyKeepsTheOrderOfItsKeysInOneRequest(t *testing.T) {
	f := newFixture(t, 3)
	calls := enginetest.CallsOf(f.store, func() {
		enginetest.Equal(t, idsOf(enginetest.Must(f.items.GetMany(t.Context(), keys(3, 9, 1, 3), nil))), []int64{3, 0, 1, 3})
	})
	enginetest.Equal(t, calls.String(), "get items 4")
}

func TestGetManyOfNoKeysNeedsOnlyAnOpenDB(t *testing.T) {
	f := newFixture(t, 0)
	ctx := t.Context()
	for _, space := range enginetest.Must(f.store.Spaces(ctx)) {
		enginetest.Want(t, f.store.DropSpace(ctx, space), nil)
	}
	enginetest.Want(t, f.db.Core().Schemas.Reload(ctx), nil)
	_, err := f.items.GetMany(ctx, keys(1), nil)
	enginetest.Want(t, err, errs.ErrSchema)
	enginetest.Equal(t, enginetest.Must(f.items.GetMany(ctx, keys(), nil)), []mem.Pointer{})

	enginetest.Want(t, f.db.Core().Close(), nil)
	_, err = f.items.GetMany(ctx, keys(), nil)
	enginetest.Want(t, err, errs.ErrClosed)
}

func TestPagesCoverTheResultsOnce(t *testing.T) {
	q := newFixture(t, 5).rankedAbove(1)
	first, cursor, err := q.Page(t.Context(), "", 2)
	enginetest.Want(t, err, nil)
	enginetest.Equal(t, idsOf(first), []int64{2, 3})
	last, cursor, err := q.Page(t.Context(), cursor, 2)
	enginetest.Want(t, err, nil)
	enginetest.Equal(t, idsOf(last), []int64{4, 5})
	enginetest.Equal(t, cursor, "")
}

func TestAFilterComesBeforeTheLimit(t *testing.T) {
	q := newFixture(t, 9).rankedAbove(0)
	q.Filters = append(q.Filters, func(p mem.Pointer) bool { return mem.As[item](p).ID%3 == 0 })
	enginetest.Equal(t, enginetest.Must(q.Count(t.Context())), 3)
	q.Limited = true
	q.Limit = 2
	enginetest.Equal(t, idsOf(enginetest.Must(q.List(t.Context()))), []int64{3, 6})
}

func TestALoopMeetsEachRecordOnceThoughItMovesThemAhead(t *testing.T) {
	const n = 2*query.StreamChunk + 1
	f := newFixture(t, n)
	loop := func(ctx context.Context) error {
		met := 0
		for p, err := range f.rankedAbove(0).All(ctx) {
			enginetest.Want(t, err, nil)
			met++
			if met > n {
				break
			}
			mem.As[item](p).Rank += n
			enginetest.Want(t, f.put(ctx, mem.As[item](p)), nil)
		}
		enginetest.Equal(t, met, n)
		return nil
	}
	enginetest.Want(t, loop(t.Context()), nil)
	enginetest.Want(t, f.db.Core().Update(t.Context(), loop), nil)
}

func TestALoopInATransactionSkipsWhatItsBodyHasDeleted(t *testing.T) {
	f := newFixture(t, 3)
	var met []mem.Pointer
	err := f.db.Core().Update(t.Context(), func(ctx context.Context) error {
		for p, err := range f.rankedAbove(0).All(ctx) {
			enginetest.Want(t, err, nil)
			met = append(met, p)
			enginetest.Want(t, f.items.Delete(ctx, keys(2)), nil)
		}
		return nil
	})
	enginetest.Want(t, err, nil)
	enginetest.Equal(t, idsOf(met), []int64{1, 3})
}

func TestModifyRunsAgainAfterAConflictAndCannotChangeTheKey(t *testing.T) {
	f := newFixture(t, 1)
	key := mem.Of(new(int64(1)))
	f.store.On(mock.Commit).Conflict()
	runs := 0
	modified := enginetest.Must(f.items.Modify(t.Context(), key, engine.Modification{Change: func(p mem.Pointer) error {
		runs++
		mem.As[item](p).Rank += 10
		return nil
	}}))
	enginetest.Equal(t, runs, 2)
	enginetest.Equal(t, mem.As[item](modified).Rank, 11)

	_, err := f.items.Modify(t.Context(), key, engine.Modification{Change: func(p mem.Pointer) error {
		mem.As[item](p).ID = 2
		return nil
	}})
	enginetest.Want(t, err, errs.ErrInvalid)
	enginetest.Equal(t, idsOf(enginetest.Must(f.rankedAbove(10).List(t.Context()))), []int64{1})
}

func TestImportWritesWhatCameBeforeAnError(t *testing.T) {
	f := newFixture(t, 0)
	broken := errors.New("broken input")
	written, err := f.items.Import(t.Context(), sequence(150, broken), nil)
	enginetest.Want(t, err, broken)
	enginetest.Equal(t, written, 150)
	enginetest.Equal(t, enginetest.Must(f.rankedAbove(0).Count(t.Context())), 150)
}

func TestImportRefusesAStructThatChangesAfterItWasYielded(t *testing.T) {
	f := newFixture(t, 0)
	written, err := f.items.Import(t.Context(), func(yield func(mem.Pointer, error) bool) {
		it := &item{ID: 1}
		yield(mem.Of(it), nil)
		it.Rank = 5
	}, nil)
	enginetest.Want(t, err, errs.ErrInvalid)
	enginetest.Equal(t, written, 0)
}

func TestAQueryDeletesInBatchesAndCountsThoseBeforeAFailure(t *testing.T) {
	f := newFixture(t, 250)
	_, err := engine.Query{Collection: f.items}.Delete(t.Context())
	enginetest.Want(t, err, errs.ErrInvalid)

	f.store.On(mock.Commit).Nth(2).Fail(nil)
	deleted, err := f.rankedAbove(2).Delete(t.Context())
	enginetest.Want(t, err, mock.ErrInjected)
	enginetest.Equal(t, deleted, 100)
	enginetest.Equal(t, enginetest.Must(f.rankedAbove(2).Delete(t.Context())), 148)
	enginetest.Equal(t, idsOf(enginetest.Must(f.rankedAbove(0).List(t.Context()))), []int64{1, 2})
}

func TestAQueryDoesNotDeleteARecordThatHasStoppedMatching(t *testing.T) {
	f := newFixture(t, 2)
	q := f.rankedAbove(0)
	changed := false
	q.Filters = append(q.Filters, func(mem.Pointer) bool {
		if !changed {
			changed = true
			enginetest.Want(t, f.put(t.Context(), &item{ID: 2, Rank: -1}), nil)
		}
		return true
	})
	enginetest.Equal(t, enginetest.Must(q.Delete(t.Context())), 1)
	enginetest.Equal(t, idsOf(enginetest.Must(f.rankedAbove(-9).List(t.Context()))), []int64{2})
}

func TestAShardedStoreDeletesEachRecordOnItsOwn(t *testing.T) {
	store := mock.NewShardedStore()
	items := enginetest.Register[plainItem](t, engine.New(store))
	ctx := t.Context()
	enginetest.Want(t, items.Put(ctx, mem.Untyped([]*plainItem{{ID: 1}, {ID: 2}, {ID: 3}}), nil, false), nil)
	store.On(mock.Commit).Fail(nil)
	partial, ok := errors.AsType[*errs.PartialError](items.Delete(ctx, keys(1, 2, 3)))
	if !ok || len(partial.Failed) != 1 {
		t.Fatalf("got %v, want one failure", partial)
	}
	left := mem.Typed[plainItem](enginetest.Must((&engine.Query{Collection: items}).List(ctx)))
	enginetest.Equal(t, left, []*plainItem{{ID: partial.Failed[0].Key.(int64)}})
}
