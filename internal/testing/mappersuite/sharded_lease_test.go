package mappersuite_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

// shardedNotes returns a program's handle on a sharded store that others share, and
// its collection, which has the note 1.
func shardedNotes(t *testing.T) (*mock.Store, *mapper.Collection[named[int], int]) {
	t.Helper()
	store := mock.NewShardedStore().Shared()
	notes := keyedAs[int](t, newDB(t, store), "notes")
	ok(t, notes.Put(t.Context(), &named[int]{ID: 1}))
	return store, notes
}

// setNotesState does what another process's copy does first and last. A copy in this
// process would tell its DBs directly.
func setNotesState(t *testing.T, store stores.Store, state catalog.State) {
	t.Helper()
	ctx := t.Context()
	scratch := mock.NewStore()
	key := catalog.Key("notes")
	move := func(from, to stores.Store) {
		ok(t, txn.Detached(from).Get(ctx, []stores.Key{{Space: catalog.Space, Bytes: key}}, func(_ int, e stores.Entry) error {
			return to.Commit(ctx, &stores.Batch{Writes: []stores.Write{{Space: catalog.Space, Key: key, Value: e.Value}}})
		}))
	}
	move(store, scratch) // the edit has several keys, which a sharded store refuses
	ok(t, txn.NewRunner(scratch, nil).Run(ctx, func(tx *txn.Tx) error {
		entries, err := catalog.Load(ctx, tx, "notes")
		if err != nil {
			return err
		}
		entries[0].State = state
		return catalog.Save(tx, entries[0])
	}))
	move(scratch, store)
}

func TestAShardedProgramNoticesTheCopyOfAnotherProcess(t *testing.T) {
	type collection = *mapper.Collection[named[int], int]
	for name, call := range map[string]func(context.Context, collection) error{
		"Get":    func(ctx context.Context, c collection) error { return errorOf(c.Get(ctx, 1)) },
		"Count":  func(ctx context.Context, c collection) error { return errorOf(c.Where().Count(ctx)) },
		"Put":    func(ctx context.Context, c collection) error { return c.Put(ctx, &named[int]{ID: 2}) },
		"Delete": func(ctx context.Context, c collection) error { return c.Delete(ctx, 1, 2) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store, notes := shardedNotes(t)
				setNotesState(t, store, catalog.Copying)
				time.Sleep(time.Second)
				fails(t, call(t.Context(), notes), mapper.ErrSchema, "copy")

				setNotesState(t, store, "")
				_, _ = notes.Get(t.Context(), 1) // the first read after a copy only says to read again
				ok(t, call(t.Context(), notes))
			})
		})
	}
}

func TestACopyToAShardedStoreWaitsForProgramsToNotice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := mock.NewStore()
		keyedAs[int](t, newDB(t, source), "notes")
		store, notes := shardedNotes(t)
		copier := store.Shared()
		done := make(chan error, 1)
		go func() { done <- migrate.Copy(t.Context(), source, copier, migrate.CopyOptions{Overwrite: true}) }()

		time.Sleep(time.Second)
		count, err := store.Count(t.Context(), stores.Range{Space: "notes"})
		ok(t, err)
		wantEqual(t, count, 1)
		fails(t, errorOf(notes.Get(t.Context(), 1)), mapper.ErrSchema, "copy")
		ok(t, <-done)
	})
}

func TestShardedCallsOutliveTheShardOfTheCatalog(t *testing.T) {
	for name, harm := range map[string]func(*testing.T, *mock.Store){
		"healthy": func(*testing.T, *mock.Store) {},
		"down":    func(_ *testing.T, s *mock.Store) { s.On(mock.Get).In(catalog.Space).Fail(nil) },
		"hung":    func(_ *testing.T, s *mock.Store) { s.On(mock.Get).In(catalog.Space).Delay(time.Hour) },
		"emptied": func(t *testing.T, s *mock.Store) { ok(t, s.DropSpace(t.Context(), catalog.Space)) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store, notes := shardedNotes(t)
				harm(t, store)
				time.Sleep(time.Second)
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				ok(t, notes.Put(ctx, &named[int]{ID: 2}))

				store.ResetCalls()
				ok(t, errorOf(notes.Get(ctx, 2)))
				wantEqual(t, len(store.Calls()), 1)
			})
		})
	}
}
