package engine

import (
	"context"
	"errors"
	"iter"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/mem"
)

// Import puts entities in batches, and returns how many it wrote.
func (b *Binding) Import(ctx context.Context, entities iter.Seq2[mem.Pointer, error], saving Joins) (written int, err error) {
	if _, err := b.db.scope(ctx); err != nil {
		return 0, err
	}
	sizes, held := newBatcher(), map[mem.Pointer]bool{}
	var batch []mem.Pointer
	flush := func() error {
		n, err := b.importBatch(ctx, sizes, batch, Write{Saving: saving})
		written, batch = written+n, batch[:0]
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
		if batch, held[p] = append(batch, p), true; len(batch) >= sizes.size {
			if err := flush(); err != nil {
				return written, err
			}
		}
	}
	err = flush()
	return written, err
}

func (b *Binding) importBatch(ctx context.Context, sizes *batcher, entities []mem.Pointer, how Write) (written int, err error) {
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
