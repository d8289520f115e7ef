package engine

import (
	"context"
	"errors"
	"hash/maphash"
	"iter"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/schema"
	"github.com/kvmap/kvmap/internal/mem"
)

// Import puts entities in batches, and returns how many it wrote.
func (b *Binding) Import(ctx context.Context, entities iter.Seq2[mem.Pointer, error], saving Joins) (written int, err error) {
	if _, err := b.db.scope(ctx); err != nil {
		return 0, err
	}
	sizes := newBatcher()
	held := map[mem.Pointer]bool{}
	var batch []mem.Pointer
	prints := fingerprints{model: b.model, seed: maphash.MakeSeed()}
	flush := func() error {
		if i := prints.firstChanged(batch); i >= 0 {
			return errs.InRecord(b.name, nil, errs.New(errs.ErrInvalid,
				"entity %d changed after it was yielded, and before it was written: give each its own copy of a buffer that is reused", written+i+1))
		}
		n, err := b.importBatch(ctx, sizes, batch, Write{Saving: saving})
		written = written + n
		batch = batch[:0]
		clear(held)
		return err
	}
	for p, err := range entities {
		switch {
		case ctx.Err() != nil:
			return written, ctx.Err()
		case err == nil && p == nil:
			err = errs.InRecord(b.name, nil, errs.New(errs.ErrInvalid, "entity %d is nil", written+len(batch)+1))
		case err == nil && held[p]:
			return written, errs.InRecord(b.name, nil, errs.New(errs.ErrInvalid,
				"entity %d is the same pointer as an earlier one, which is not written yet: yield a new struct each time", written+len(batch)+1))
		}
		if err != nil {
			if failed := flush(); failed != nil {
				err = errors.Join(failed, err)
			}
			return written, err
		}
		prints.add(p)
		batch = append(batch, p)
		held[p] = true
		if len(batch) >= sizes.size {
			if err := flush(); err != nil {
				return written, err
			}
		}
	}
	err = flush()
	return written, err
}

func (b *Binding) importBatch(ctx context.Context, sizes *batcher, entities []mem.Pointer, how Write) (written int, err error) {
	if err := b.recheck(ctx, how.Saving); err != nil {
		return 0, err
	}
	if len(entities) > 0 && b.db.apart(ctx) {
		written, bytes, err := b.putApart(ctx, entities, how)
		sizes.learn(len(entities), bytes)
		return written, err
	}
	return commit(sizes, entities, func(batch []mem.Pointer) (bytes int, err error) {
		err = b.db.write(ctx, func(w *work) error {
			defer func(before int) { bytes = w.size - before }(w.size)
			return w.save(ctx, b, batch, how)
		})
		return bytes, err
	})
}

// fingerprints tells whether the entities of a batch are as they were yielded.
// One that points into a scanner's buffer is not.
type fingerprints struct {
	model   *schema.Model
	seed    maphash.Seed
	sums    []uint64
	scratch []byte
}

// of leaves an entity that cannot be encoded for the write to refuse.
func (f *fingerprints) of(p mem.Pointer) uint64 {
	if f.model.Message != nil {
		f.scratch, _ = f.model.Message.Marshal(f.scratch[:0], p)
	} else {
		f.scratch, _ = f.model.Plan.AppendLenient(f.scratch[:0], p, true)
	}
	return maphash.Bytes(f.seed, f.scratch)
}

func (f *fingerprints) add(p mem.Pointer) { f.sums = append(f.sums, f.of(p)) }

// firstChanged returns the place of a changed entity, or -1, and starts afresh.
func (f *fingerprints) firstChanged(batch []mem.Pointer) int {
	sums := f.sums
	f.sums = f.sums[:0]
	for i, p := range batch {
		if now := f.of(p); now != sums[i] && f.steady(p, now) {
			return i
		}
	}
	return -1
}

// steady reports whether an entity always encodes the same way. A type that
// marshals itself need not, if it ranges over a map.
func (f *fingerprints) steady(p mem.Pointer, sum uint64) bool {
	const tries = 200
	for range tries {
		if f.of(p) != sum {
			return false
		}
	}
	return true
}
