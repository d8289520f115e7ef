package mappersuite_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/mock"
)

func TestEveryShardedWriteIsRefusedUntilACopyHasFinished(t *testing.T) {
	notes := func() []*named[int] { return []*named[int]{{ID: 1}, {ID: 2}} }
	ctx := context.Background() // waiting on the outer test's context would stop a bubble's clock
	type collection = *mapper.Collection[named[int], int]
	for name, write := range map[string]func(collection) error{
		"Delete of one": func(c collection) error { return c.Delete(ctx, 1) },
		"Delete of two": func(c collection) error { return c.Delete(ctx, 1, 2) },
		"Put of one":    func(c collection) error { return c.Put(ctx, notes()[0]) },
		"Put of two":    func(c collection) error { return c.Put(ctx, notes()...) },
		"Insert":        func(c collection) error { return c.Insert(ctx, &named[int]{ID: 3}) },
		"Modify":        func(c collection) error { return errorOf(c.Modify(ctx, 1, func(*named[int]) error { return nil })) },
		"Import": func(c collection) error {
			return errorOf(c.Import(ctx, generated(2, func(i int) *named[int] { return notes()[i] })))
		},
		"Query.Delete": func(c collection) error {
			_, _ = c.Get(ctx, 1) // the first read after a copy only says to read again
			return errorOf(c.Where(mapper.In("ID", 1, 2)).Delete(ctx))
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { // a copy waits for other processes to notice it
				source := mock.NewStore()
				ok(t, keyedAs[int](t, newDB(t, source), "notes").Put(ctx, notes()...))
				store := mock.NewShardedStore()
				reader := keyedAs[int](t, newDB(t, store), "notes")
				writer := keyedAs[int](t, newDB(t, store), "notes")
				store.On(mock.Commit).In("notes").Nth(2).Fail(nil)
				fails(t, migrate.Copy(ctx, source, store, migrate.CopyOptions{}), mock.ErrInjected)
				fails(t, errorOf(reader.Get(ctx, 1)), mapper.ErrSchema, "copy")
				fails(t, write(reader), mapper.ErrSchema, "copy")
				fails(t, write(writer), mapper.ErrSchema, "copy")

				ok(t, migrate.Copy(ctx, source, store, migrate.CopyOptions{}))
				ok(t, write(writer))
			})
		})
	}
}
