package engine

import (
	"context"
	"errors"
	"hash/maphash"
	"iter"

	"github.com/kvmap/kvmap/internal/engine/batch"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/join"
	"github.com/kvmap/kvmap/internal/engine/save"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/mem"
)

// Import puts structs in batches, and returns how many it wrote, also with an error.
func (c *Collection) Import(ctx context.Context, structs iter.Seq2[mem.Pointer, error], saving join.Tree) (int, error) {
	if _, err := c.db.TxOf(ctx); err != nil {
		return 0, err
	}
	im := importer{
		Collection: c,
		saving:     saving,
		sizer:      batch.NewSizer(),
		isHeld:     map[mem.Pointer]bool{},
		seed:       maphash.MakeSeed(),
	}
	err := im.run(ctx, structs)
	return im.written, err
}

// importer is one call of Import.
type importer struct {
	*Collection
	saving  join.Tree
	sizer   *batch.Sizer
	written int

	// held are the structs that were yielded and are not written yet.
	held   []mem.Pointer
	isHeld map[mem.Pointer]bool
	// hashes has that of each of those when it was yielded. One that points into a buffer
	// which the caller reuses changes meanwhile, and would be stored wrong without an error.
	hashes  []uint64
	seed    maphash.Seed
	scratch []byte
}

func (im *importer) run(ctx context.Context, structs iter.Seq2[mem.Pointer, error]) error {
	for p, err := range structs {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			return im.flushAndFail(ctx, err)
		}
		if p == nil {
			return im.flushAndFail(ctx, im.refuse(len(im.held), "is nil"))
		}
		if im.isHeld[p] {
			return im.refuse(len(im.held), "is the same pointer as an earlier one, which is not written yet: yield a new struct each time")
		}
		im.held = append(im.held, p)
		im.isHeld[p] = true
		im.hashes = append(im.hashes, im.hash(p))
		if len(im.held) < im.sizer.Size() {
			continue
		}
		if err := im.flush(ctx); err != nil {
			return err
		}
	}
	return im.flush(ctx)
}

// refuse returns the error for the struct at a place among those that are held.
func (im *importer) refuse(place int, cause string) error {
	return errs.InRecord(im.Name(), nil, errs.New(errs.ErrInvalid, "entity %d %s", im.written+place+1, cause))
}

// flushAndFail writes the structs that came before an error, and returns the error.
func (im *importer) flushAndFail(ctx context.Context, cause error) error {
	if err := im.flush(ctx); err != nil {
		return errors.Join(err, cause)
	}
	return cause
}

func (im *importer) flush(ctx context.Context) error {
	for i, p := range im.held {
		if now := im.hash(p); now != im.hashes[i] && im.alwaysHashesTo(p, now) {
			return im.refuse(i, "changed after it was yielded, and before it was written: give each its own copy of a buffer that is reused")
		}
	}
	n, err := im.write(ctx)
	im.written += n
	im.held = im.held[:0]
	im.hashes = im.hashes[:0]
	clear(im.isHeld)
	return err
}

// write writes the structs that are held, and returns how many, also with an error.
func (im *importer) write(ctx context.Context) (int, error) {
	request := save.Request{Binding: im.Binding, Roots: im.held, Saving: im.saving, KeepTimes: true}
	if len(im.held) > 0 && im.db.CommitsPerRecord(ctx) {
		written, bytes, err := request.PerRecord(ctx)
		im.sizer.Learn(len(im.held), bytes)
		return written, err
	}
	return batch.Commit(im.sizer, im.held, func(structs []mem.Pointer) (bytes int, _ error) {
		request.Roots = structs
		err := im.db.Transact(ctx, func(tx *core.Tx) error {
			before := tx.Bytes
			err := request.InTx(ctx, tx)
			bytes = tx.Bytes - before
			return err
		})
		return bytes, err
	})
}

// hash leaves a struct that cannot be encoded for the write to refuse.
func (im *importer) hash(p mem.Pointer) uint64 {
	if im.Model.Message != nil {
		im.scratch, _ = im.Model.Message.Marshal(im.scratch[:0], p)
	} else {
		im.scratch, _ = im.Model.Plan.AppendLenient(im.scratch[:0], p, true)
	}
	return maphash.Bytes(im.seed, im.scratch)
}

// alwaysHashesTo reports whether a struct encodes the same way each time. A type that
// marshals itself need not, if it ranges over a map, and then a new hash proves nothing.
func (im *importer) alwaysHashesTo(p mem.Pointer, hash uint64) bool {
	const tries = 200
	for range tries {
		if im.hash(p) != hash {
			return false
		}
	}
	return true
}
