package storecopy

import (
	"cmp"
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/autokey"
	"github.com/kvmap/kvmap/internal/engine/batch"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/migration/spaces"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// replaceEntry empties an entity of the destination, and gives it the source's entry.
func (c Copy) replaceEntry(ctx context.Context, t *transfer) error {
	current, err := loadEntry(ctx, c.To.Store, t.name())
	if err != nil {
		return err
	}
	if err := c.drop(ctx, append(current.IndexSpaces(), t.name())); err != nil {
		return err
	}
	t.after = t.source.Renumbered(current.LastIndex) // a store never reuses the number of an index
	err = c.To.EditCatalog(ctx, func(tx *txn.Tx) error {
		edit := catalog.NewEdit(tx)
		if err := edit.Replace(ctx, t.after, catalog.Copying); err != nil {
			return err
		}
		return edit.Write()
	})
	if err != nil || current.Log == "" {
		return err
	}
	return c.To.Store.DropSpace(ctx, current.LogSpace())
}

// drop deletes spaces of the destination.
func (c Copy) drop(ctx context.Context, names []string) error {
	for _, name := range names {
		if err := c.claim.check(ctx); err != nil {
			return err
		}
		if err := spaces.Drop(ctx, c.To.Store, []string{name}); err != nil {
			return err
		}
	}
	return nil
}

// fill copies an entity's records, its indexes and its counter of auto keys.
func (c Copy) fill(ctx context.Context, t *transfer) error {
	if t.entryOnly {
		return nil
	}
	if err := c.copyRecords(ctx, t.name()); err != nil {
		return err
	}
	destinations := t.after.IndexSpaces()
	for i, space := range t.source.IndexSpaces() {
		if err := c.copySpace(ctx, c.From.Store, space, destinations[i], nil); err != nil {
			return err
		}
	}
	highest, err := c.From.Counters.Stored(ctx, t.name())
	if err != nil {
		return err
	}
	return c.To.Run(ctx, func(tx *core.Tx) error {
		_, err := autokey.Raise(ctx, tx.Tx, t.name(), highest)
		return err
	})
}

// copyRecords stops at a record that fails its checksum.
func (c Copy) copyRecords(ctx context.Context, name string) error {
	progress, err := c.Report.Start(ctx, c.From.Store, "copying", name, name)
	if err != nil {
		return err
	}
	sealer := record.NewSealer(name)
	return c.copySpace(ctx, c.From.Store, name, name, func(page []stores.Entry) error {
		for _, e := range page {
			if err := sealer.Check(e.Key, e.Value); err != nil {
				return errs.InRecord(name, c.From.Schemas.KeyValue(name, e.Key), err)
			}
		}
		progress.Add(len(page))
		return nil
	})
}

// copySpace shows each page to check, which may be nil, before it writes it.
func (c Copy) copySpace(ctx context.Context, r txn.Reader, from, to string, check func([]stores.Entry) error) error {
	write := func(entries []stores.Entry) (int, error) {
		writes := make([]stores.Write, len(entries))
		for i, e := range entries {
			writes[i] = stores.Write{Space: to, Key: e.Key, Value: e.Value, Expires: e.Expires}
		}
		return batch.SizeOf(entries), c.To.Store.Commit(ctx, &stores.Batch{Writes: writes})
	}
	// The two stores have limits of their own, so reads and writes are sized apart.
	writeSizer := batch.NewSizer()
	return batch.Pages(ctx, r, stores.Range{Space: from}, batch.NewSizer(), func(page []stores.Entry) error {
		if check != nil {
			if err := check(page); err != nil {
				return err
			}
		}
		if err := c.claim.check(ctx); err != nil {
			return err
		}
		if !c.To.Sharded() {
			_, err := batch.Commit(writeSizer, page, write)
			return err
		}
		failures := make([]error, len(page))
		batch.Concurrently(len(page), func(i int) { _, failures[i] = write(page[i : i+1]) })
		return cmp.Or(failures...)
	})
}

// Mirror copies every space into an empty store, bookkeeping and all, except change logs and
// what a restore has left. It verifies nothing.
func Mirror(ctx context.Context, from, to *core.DB) error {
	return from.AtOneMoment(ctx, func(from *core.DB) error { return Copy{From: from, To: to}.mirror(ctx) })
}

func (c Copy) mirror(ctx context.Context) error {
	names, err := c.From.Store.Spaces(ctx)
	if err != nil {
		return err
	}
	names = slices.DeleteFunc(names, spaces.OfRestore)
	return Spaces(ctx, c.From.Store, c.To, slices.DeleteFunc(names, catalog.IsLogSpace))
}

// Spaces copies the named spaces as they are. It verifies nothing.
func Spaces(ctx context.Context, from txn.Reader, to *core.DB, names []string) error {
	c := Copy{To: to}
	for _, name := range names {
		if err := c.copySpace(ctx, from, name, name, nil); err != nil {
			return err
		}
	}
	return nil
}
