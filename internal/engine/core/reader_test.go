package core_test

import (
	"context"
	"errors"
	"testing"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// migrate changes the catalog entry of users through another DB, as a migration does.
func (f *fixture) migrate(change func(*catalog.Entity)) {
	ctx := f.Context()
	other := core.New(f.store)
	want(f.T, other.EditCatalog(ctx, func(tx *txn.Tx) error {
		entry := must(catalog.Load(ctx, tx, "users"))[0]
		change(entry)
		return catalog.Save(tx, entry)
	}), nil)
	want(f.T, other.Schemas.WaitForReaders(ctx), nil)
}

func TestAReaderReadsTheTransactionOfItsContext(t *testing.T) {
	f := newFixture(t)
	count := func(ctx context.Context) (n int) {
		r := must(f.users.Handle.NewReader(ctx))
		want(t, r.Read(ctx, func(source txn.Reader) (err error) {
			n, err = source.Count(ctx, stores.Range{Space: "users"})
			return err
		}), nil)
		return n
	}
	var ended context.Context
	want(t, f.db.Update(t.Context(), func(ctx context.Context) error {
		want(t, f.users.Put(ctx, []mem.Pointer{mem.Of(&user{ID: 1})}, nil, false), nil)
		if inside, outside := count(ctx), count(t.Context()); inside != 1 || outside != 0 {
			t.Errorf("%d records inside, and %d outside", inside, outside)
		}
		ended = ctx
		return nil
	}), nil)
	_, err := f.users.Handle.NewReader(ended)
	want(t, err, errs.ErrClosed)
}

func TestAReadThatAMigrationOvertookIsRefused(t *testing.T) {
	outage := errors.New("an outage")
	for readErr, kind := range map[error]error{nil: errs.ErrSchema, errs.ErrCorrupt: errs.ErrSchema, outage: outage} {
		f := newFixture(t)
		r := must(f.users.Handle.NewReader(t.Context()))
		want(t, r.Read(t.Context(), func(txn.Reader) error {
			f.migrate(func(e *catalog.Entity) { e.Epoch++ })
			return readErr
		}), kind)
	}
}

func TestAFrozenEntityIsReadAndNotWritten(t *testing.T) {
	f := newFixture(t)
	want(t, f.put(f.document(user{ID: 1})), nil)
	f.migrate(func(e *catalog.Entity) { e.State = catalog.Frozen })
	want(t, f.write(&core.Mutation{Key: key(1)}), errs.ErrSchema)
	f.holds(user{ID: 1, Version: 1})
}
