package integrity

import (
	"context"
	"hash/maphash"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/batch"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/index"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/stores"
)

// indexDigest compares indexes with their records while reading each in its own order,
// since a lookup from one into the other gets slower as the store grows.
//
// The hash of each entry that a record should have is added to a bucket, and that of
// each stored entry is subtracted. Only the entries of a bucket that does not come to
// zero need a lookup. A concurrent write leaves a few such buckets, as a fault does.
type indexDigest struct {
	seed    maphash.Seed
	buckets [1 << bucketBits]uint64
}

const bucketBits = 14

func (d *indexDigest) bucket(x *index.Index, e stores.Entry) (sum *uint64, hash uint64) {
	type entry struct {
		key, value string
		index      int
		expires    int64
	}
	hash = maphash.Comparable(d.seed, entry{mem.String(e.Key), mem.String(e.Value), x.ID, e.Expires})
	return &d.buckets[hash>>(64-bucketBits)], hash
}

// mayDiffer reports whether an entry may be missing or stale.
func (d *indexDigest) mayDiffer(x *index.Index, e stores.Entry) bool {
	sum, _ := d.bucket(x, e)
	return *sum != 0
}

// compareIndexes returns the digest of some indexes, or nil if they agree with the records.
func compareIndexes(ctx context.Context, db *core.DB, s *entity.Schema, indexes []*index.Index) (*indexDigest, error) {
	if len(indexes) == 0 {
		return nil, nil
	}
	d := &indexDigest{seed: maphash.MakeSeed()}
	allReadable, err := d.addRecords(ctx, db, s, indexes)
	if err != nil {
		return nil, err
	}
	for _, x := range indexes {
		if err := d.subtractIndex(ctx, db, x); err != nil {
			return nil, err
		}
	}
	if allReadable && !slices.ContainsFunc(d.buckets[:], func(sum uint64) bool { return sum != 0 }) {
		return nil, nil
	}
	return d, nil
}

// addRecords adds the entries that the records should have.
func (d *indexDigest) addRecords(ctx context.Context, db *core.DB, s *entity.Schema, indexes []*index.Index) (allReadable bool, _ error) {
	opener := entity.Opener{Schema: s}
	var derived index.Entries
	add := func(record stores.Entry, reachable bool) error {
		document, err := opener.OpenDoc(record)
		if err != nil || !reachable {
			return err
		}
		if err := s.CheckIndexable(opener.Record); err != nil {
			return err
		}
		for _, x := range indexes {
			if err := derived.Derive(x, record.Key, document); err != nil {
				return err
			}
			for _, entry := range derived.List {
				sum, hash := d.bucket(x, asStored(entry, record))
				*sum += hash
			}
		}
		return nil
	}
	allReadable = true
	err := scanAndLookUp(ctx, db, s.Name, func(record stores.Entry, reachable bool) {
		if add(record, reachable) != nil { // recordCheck reports the cause
			allReadable = false
		}
	})
	return allReadable, err
}

func (d *indexDigest) subtractIndex(ctx context.Context, db *core.DB, x *index.Index) error {
	return scanAndLookUp(ctx, db, x.Space, func(e stores.Entry, reachable bool) {
		sum, hash := d.bucket(x, e)
		*sum -= hash
		if !reachable { // the bucket must not come to zero, whether or not a record has the entry
			*sum -= hash
		}
	})
}

// asStored returns what the store holds for an index entry of a record.
func asStored(entry index.Entry, record stores.Entry) stores.Entry {
	return stores.Entry{Key: entry.Key, Value: entry.Value(record.Key), Expires: record.Expires}
}

// scanAndLookUp visits the entries of a space, and says whether a lookup reaches each too.
// Damage to a store's pages can hide an entry from lookups and not from scans.
func scanAndLookUp(ctx context.Context, db *core.DB, space string, visit func(e stores.Entry, reachable bool)) error {
	return batch.Pages(ctx, db.Store, stores.Range{Space: space}, batch.NewSizer(), func(page []stores.Entry) error {
		reachable := make([]bool, len(page))
		err := db.Store.Get(ctx, batch.KeysOf(space, page), func(i int, _ stores.Entry) error {
			reachable[i] = true
			return nil
		})
		if err != nil {
			return err
		}
		for i, e := range page {
			visit(e, reachable[i])
		}
		return nil
	})
}
