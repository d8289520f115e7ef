package rekey

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/batch"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/format/crypt"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/stores"
)

var errKeyChanged = errors.New("another program has changed the key to write with")

// rewriteRecords puts each record under the DB's first key, which e must have as the one to write with.
func (r *rekeyer) rewriteRecords(ctx context.Context, e *catalog.Entity) error {
	key := r.db.Keys().IDs()[0]
	if e.Crypt.Write != key {
		return errKeyChanged
	}
	h, err := r.db.Schemas.Untyped(e)
	if err != nil {
		return err
	}
	commit := func(entries []stores.Entry) (size int, _ error) {
		return batch.SizeOf(entries), r.db.RunBatch(ctx, len(entries), func(tx *core.Tx) error {
			s, err := tx.Use(ctx, h)
			if err != nil {
				return err
			}
			if !s.Encrypted || s.Crypt.Write != key {
				return errKeyChanged
			}
			return reseal(ctx, tx, s, entries)
		})
	}
	sizer := batch.NewSizer()
	return batch.Pages(ctx, r.db.Store, stores.Range{Space: r.name}, batch.NewSizer(), func(page []stores.Entry) error {
		page = slices.DeleteFunc(page, func(e stores.Entry) bool { return isUnder(key, e) })
		if !r.db.Sharded() {
			done, err := batch.Commit(sizer, page, commit)
			r.rewritten += done
			return err
		}
		failures := make([]error, len(page))
		batch.Concurrently(len(page), func(i int) { _, failures[i] = commit(page[i : i+1]) })
		if err := cmp.Or(failures...); err != nil {
			return err
		}
		r.rewritten += len(page)
		return nil
	})
}

func isUnder(key crypt.KeyID, e stores.Entry) bool {
	id, encrypted := record.KeyID(e.Value)
	return encrypted && id == key
}

// reseal reads some records again, and gives each a new envelope. It goes around the
// writer, since the payload, and so all that follows from it, stays the same.
func reseal(ctx context.Context, tx *core.Tx, s *entity.Schema, entries []stores.Entry) error {
	if err := tx.Prefetch(ctx, batch.KeysOf(s.Space, entries)); err != nil {
		return err
	}
	for _, scanned := range entries {
		e, found, err := tx.GetOne(ctx, s.Space, scanned.Key)
		if err != nil {
			return err
		}
		if !found || isUnder(s.Crypt.Write, e) {
			continue
		}
		rec, err := s.Sealer.Open(scanned.Key, e.Value)
		if err != nil {
			return s.Fail(scanned.Key, err)
		}
		sealed, err := s.Sealer.Seal(nil, scanned.Key, rec)
		if err != nil {
			return s.Fail(scanned.Key, err)
		}
		tx.Put(s.Space, scanned.Key, sealed, e.Expires)
	}
	return nil
}
