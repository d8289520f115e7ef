package untyped

import (
	"context"
	"errors"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/batch"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// Undo takes back the changes of one of a Loader's commits, and must be given later
// commits first. It leaves the records that someone else has written since, and returns
// how many those are. It reverses changes in place.
func (e *Entity) Undo(ctx context.Context, changes []Change) (left int, _ error) {
	slices.Reverse(changes)
	size := min(len(changes), batch.MaxRecords)
	if e.db.Sharded() {
		size = 1
	}
	_, err := batch.Commit(batch.SizerUpTo(size), changes, func(changes []Change) (int, error) {
		leftInBatch := 0
		err := e.db.RunBatch(ctx, len(changes), func(tx *core.Tx) (err error) {
			leftInBatch, err = e.undoBatch(ctx, tx, changes)
			return err
		})
		if err != nil {
			return 0, err
		}
		left += leftInBatch
		return 0, nil
	})
	return left, err
}

func (e *Entity) undoBatch(ctx context.Context, tx *core.Tx, changes []Change) (left int, _ error) {
	s, err := tx.Use(ctx, e.handle)
	if err != nil {
		return 0, err
	}
	if err := tx.Prefetch(ctx, e.changedKeys(changes)); err != nil {
		return 0, err
	}
	for _, c := range changes {
		stored, err := tx.Record(ctx, s, c.Key)
		if err != nil {
			return 0, err
		}
		if stored.Exists() && checksum(stored.Payload) != c.Sum {
			left++
			continue
		}
		if !stored.Exists() && s.Expires == "" { // someone has deleted it, so what it replaced must not come back
			continue
		}
		if err := e.revert(ctx, tx, s, c); err != nil {
			return 0, err
		}
	}
	return left, nil
}

// revert puts back what a change replaced.
func (e *Entity) revert(ctx context.Context, tx *core.Tx, s *entity.Schema, c Change) error {
	apply := func(value core.Value) error {
		return tx.Write(ctx, func(w *core.Writer) error {
			w.SkipRefs = true
			w.AlwaysHooks = true
			return w.Apply(ctx, &core.Mutation{Entity: e.handle, Key: c.Key, Value: value, Version: core.KeepVersion})
		})
	}
	var deletion core.Value
	if len(c.Old) == 0 {
		return apply(deletion)
	}
	opener := entity.Opener{Schema: s}
	document, err := opener.OpenDoc(stores.Entry{Key: c.Key, Value: c.Old})
	if errors.Is(err, errs.ErrCorrupt) {
		// The writer takes only sound records. These bytes go back so that Verify still finds the damage.
		if err := apply(deletion); err != nil {
			return err
		}
		tx.Put(s.Space, c.Key, c.Old, 0)
		return nil
	}
	if err != nil {
		return err
	}
	return apply(core.Encoded(&entity.Record{Record: opener.Record, Document: document}))
}

func (e *Entity) changedKeys(changes []Change) []stores.Key {
	keys := make([]stores.Key, len(changes))
	for i, c := range changes {
		keys[i] = stores.Key{Space: e.Name, Bytes: c.Key}
	}
	return keys
}
