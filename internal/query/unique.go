package query

import (
	"bytes"
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// A lookup in a unique index reads the entry and then its record. One commit in between
// can give the value to another record, so a record that lacks the entry is no proof
// that none has it. The lookup then reads the entry again.
const (
	// maxSameOwner is how often in a row an entry may name a record that lacks it, before
	// it counts as damaged. Once is too few, since the value may have moved back.
	maxSameOwner = 16
	// maxLookups bounds the pursuit of a value that keeps moving.
	maxLookups = 100
)

var errKeepsMoving = errs.New(errs.ErrConflict, "a unique value kept moving between records while it was looked up: use View")

func (s *candidateSource) looksUpUnique() bool { return len(s.entryKeys) > 0 && s.branch.Lookup }

// noteRejected takes the open record, the ith of a bulk get, which is no result. It notes
// whether the record has the unique entry that led to it.
func (c *Cursor[R]) noteRejected(i int, key, entryKey []byte) error {
	if !c.source.looksUpUnique() {
		return nil
	}
	document, err := c.Rows.Doc()
	if err != nil {
		return err
	}
	if err := c.entries.Derive(c.source.branch.Index, key, document); err != nil {
		return err
	}
	if c.entries.Has(entryKey) {
		c.rejectedOwners = append(c.rejectedOwners, i)
	}
	return nil
}

// followMovedValues ends a bulk get of keys. It looks each unique value up again whose
// record was gone or no longer had it.
func (c *Cursor[R]) followMovedValues(ctx context.Context, r txn.Reader, keys []stores.Key) error {
	if !c.source.looksUpUnique() {
		return nil
	}
	rejected := c.rejectedOwners
	c.rejectedOwners = nil
	slices.Sort(rejected)
	for i := range keys {
		if _, isOwner := slices.BinarySearch(rejected, i); isOwner || c.isResult[i] {
			continue
		}
		if err := c.followValue(ctx, r, i, keys[i]); err != nil {
			return err
		}
	}
	return nil
}

// followValue repeats the ith lookup until it finds the value's owner, or that it has none.
func (c *Cursor[R]) followValue(ctx context.Context, r txn.Reader, i int, owner stores.Key) error {
	entry := []stores.Key{{Space: c.source.branch.Space, Bytes: c.source.entryKeys[c.placeholders+i], Fresh: true}}
	owner.Fresh = true
	sameOwner := 0
	for range maxLookups {
		var key []byte
		err := r.Get(ctx, entry, func(_ int, e stores.Entry) error {
			key = bytes.Clone(e.Value)
			return nil
		})
		if err != nil || len(key) == 0 {
			return err
		}
		sameOwner++
		if !bytes.Equal(key, owner.Bytes) {
			sameOwner = 0
		}
		if sameOwner == maxSameOwner {
			return nil
		}
		owner.Bytes = key
		err = r.Get(ctx, []stores.Key{owner}, func(_ int, e stores.Entry) error { return c.onFetchedRecord(i, e) })
		found := c.isResult[i] || len(c.rejectedOwners) > 0
		c.rejectedOwners = nil
		if err != nil || found {
			return err
		}
	}
	return errKeepsMoving
}
