package engine

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/index"
	"github.com/kvmap/kvmap/internal/record"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// finishBuilds builds the unfinished indexes that the binding's model needs.
// If one fails, the others are still built, so that none is left half done.
func (b *Binding) finishBuilds(ctx context.Context) error {
	f, err := b.current()
	if err != nil {
		return err
	}
	for _, x := range f.indexes {
		awaits := func(declared catalog.Index) bool {
			return x.Serves(declared) && !slices.ContainsFunc(f.Indexes, func(y catalog.Index) bool { return !y.Building && y.Serves(declared) })
		}
		if x.Building && slices.ContainsFunc(b.model.Entity.Indexes, awaits) {
			err = errors.Join(err, b.build(ctx, f, x))
		}
	}
	if err == nil {
		_, err = b.current()
	}
	return err
}

var buildSealer = record.NewSealer(catalog.BuildSpace)

// build adds the existing records to an index that writers already keep up. It
// commits its progress with each batch, so any process can carry it on.
func (b *Binding) build(ctx context.Context, f *fit, x *index.Index) error {
	progress := catalog.Key(x.Space)
	rng := stores.Range{Space: b.name}
	err := b.db.store.Get(ctx, []stores.Key{{Space: catalog.BuildSpace, Bytes: progress, Fresh: true}}, func(_ int, e stores.Entry) error {
		rec, _ := buildSealer.Open(e.Key, e.Value) // if it is damaged, start again
		rng.Resume = bytes.Clone(rec.Payload)
		return nil
	})
	sizes := newBatcher()
	if err == nil {
		err = pages(ctx, b.db.store, rng, sizes, func(page []stores.Entry) error {
			_, err := commit(sizes, page, func(batch []stores.Entry) (int, error) {
				return sizeOf(batch), b.db.runBatch(ctx, len(batch), func(w *work) error {
					w.tx.Put(catalog.BuildSpace, progress, buildSealer.Append(nil, progress, record.Record{Codec: record.Msgpack, Payload: batch[len(batch)-1].Key}), 0)
					return w.enter(ctx, f, x, batch)
				})
			})
			return err
		})
	}
	// Records that the index cannot hold end it. Anything else may pass.
	hopeless := errors.Is(err, errs.ErrExists) || errors.Is(err, errs.ErrTooLarge)
	var ending error
	if err == nil || hopeless {
		ending = b.endBuild(ctx, x, !hopeless)
	}
	return errors.Join(errs.InRecord(b.name, nil, err), errs.InRecord(b.name, nil, ending))
}

// enter adds records to an index, as they are now.
func (w *work) enter(ctx context.Context, f *fit, x *index.Index, records []stores.Entry) error {
	keys := keysOf(f.Name, records)
	if err := w.prefetch(ctx, keys); err != nil {
		return err
	}
	entries := indexer{work: w}
	for _, k := range keys {
		now, err := w.read(ctx, f, k.Bytes)
		if err == nil {
			err = entries.updateOne(f, x, k.Bytes, stored{}, now)
		}
		if err != nil {
			return f.fail(k.Bytes, err)
		}
	}
	return entries.finish(ctx)
}

// endBuild hands an index to the planner, or removes it.
func (b *Binding) endBuild(ctx context.Context, x *index.Index, complete bool) error {
	gone := false
	err := b.db.runner.Run(ctx, func(tx *txn.Tx) error {
		loaded, err := catalog.Load(ctx, tx, b.name)
		if err != nil {
			return err
		}
		e := loaded[0]
		tx.Delete(catalog.BuildSpace, catalog.Key(x.Space))
		i := slices.IndexFunc(e.Indexes, func(other catalog.Index) bool { return other.ID == x.ID })
		switch gone = i < 0; {
		case gone || !e.Indexes[i].Building: // another process has ended it
			return nil
		case complete:
			e.Indexes[i].Building = false
		default:
			e.Indexes, gone = slices.Delete(e.Indexes, i, i+1), true
		}
		return catalog.Save(tx, e)
	})
	if err == nil && gone {
		err = b.db.store.DropSpace(ctx, x.Space)
	}
	if err == nil {
		_, err = b.db.load(ctx, b.name)
	}
	return err
}
