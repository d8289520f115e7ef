package engine

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/index"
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
// commits its progress with each run, so any process can carry it on.
func (b *Binding) build(ctx context.Context, f *fit, x *index.Index) error {
	rng := stores.Range{Space: b.name}
	err := b.db.store.Get(ctx, []stores.Key{{Space: catalog.BuildSpace, Bytes: catalog.Key(x.Space), Fresh: true}}, func(_ int, e stores.Entry) error {
		rec, _ := buildSealer.Open(e.Key, e.Value) // if it is damaged, start again
		rng.Resume = bytes.Clone(rec.Payload)
		return nil
	})
	if err == nil && f.Writable() == nil { // an earlier try may have died before it freed its index
		err = b.db.dropRemovedIndexes(ctx, f.layout)
	}
	if err == nil {
		err = b.db.enterRange(ctx, rng, &sortedRun{opener: opener{fit: f}, index: x})
	}
	// Records that the index cannot hold end it. Anything else may pass.
	hopeless := errors.Is(err, errs.ErrExists) || errors.Is(err, errs.ErrTooLarge)
	var ending error
	if err == nil || hopeless {
		ending = b.endBuild(ctx, x, !hopeless)
	}
	return errors.Join(errs.InRecord(b.name, nil, err), errs.InRecord(b.name, nil, ending))
}

// enterRange starts with short runs, so that a process which lives only briefly
// still gets on.
func (db *DB) enterRange(ctx context.Context, rng stores.Range, run *sortedRun) error {
	const growth = 8
	sizes := newBatcher()
	length := 1
	err := pages(ctx, db.store, rng, newBatcher(), func(page []stores.Entry) error {
		run.add(page)
		if len(run.members) < length && !run.full() {
			return nil
		}
		length = growth * len(run.members)
		return db.enterRun(ctx, run, sizes)
	})
	if err != nil {
		return err
	}
	return db.enterRun(ctx, run, sizes)
}

// enterRun empties a run into its index.
func (db *DB) enterRun(ctx context.Context, run *sortedRun, sizes *batcher) error {
	defer run.reset()
	run.sort()
	progress := catalog.Key(run.index.Space)
	_, err := commit(sizes, run.members, func(batch []member) (int, error) {
		keys, size := run.records(batch)
		return size, db.runBatch(ctx, len(batch), func(w *work) error {
			if batch[len(batch)-1] == run.members[len(run.members)-1] {
				w.tx.Put(catalog.BuildSpace, progress, buildSealer.Append(nil, progress, record.Record{Codec: record.Msgpack, Payload: run.last}), 0)
			}
			return w.enter(ctx, run.fit, run.index, keys)
		})
	})
	return err
}

// enter adds records to an index, as they are now.
func (w *work) enter(ctx context.Context, f *fit, x *index.Index, keys []stores.Key) error {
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
		gone = i < 0
		switch {
		case gone || !e.Indexes[i].Building: // another process has ended it
			return nil
		case complete:
			e.Indexes[i].Building = false
		default:
			e.Indexes = slices.Delete(e.Indexes, i, i+1)
			gone = true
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
