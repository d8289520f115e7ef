package engine

import (
	"context"
	"errors"
	"hash/maphash"
	"slices"

	"github.com/kvmap/kvmap/internal/index"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/stores"
)

// ledger compares indexes with their records while reading each in its own order,
// since a lookup from one into the other gets dearer as the store grows.
//
// The hash of each entry that a record calls for is added to an account, and that
// of each stored entry is taken off. Only the entries of an account that does not
// come to zero need a lookup. A write during the survey unsettles a few, as a fault does.
type ledger struct {
	seed     maphash.Seed
	accounts [1 << accountBits]uint64
}

const accountBits = 14

func (l *ledger) account(x *index.Index, e stores.Entry) (balance *uint64, hash uint64) {
	type entry struct {
		key, value string
		index      int
		expires    int64
	}
	hash = maphash.Comparable(l.seed, entry{mem.String(e.Key), mem.String(e.Value), x.ID, e.Expires})
	return &l.accounts[hash>>(64-accountBits)], hash
}

// doubts reports whether an entry may be missing or stale.
func (l *ledger) doubts(x *index.Index, e stores.Entry) bool {
	balance, _ := l.account(x, e)
	return *balance != 0
}

// survey fills a ledger. It returns nil if the indexes agree with the records.
func (db *DB) survey(ctx context.Context, f *fit, indexes []*index.Index) (*ledger, error) {
	if len(indexes) == 0 {
		return nil, nil
	}
	l := &ledger{seed: maphash.MakeSeed()}
	o := opener{fit: f}
	unreadable := false
	var derived index.Entries
	err := db.trace(ctx, f.Name, func(e stores.Entry, reached bool) {
		document, err := o.openDoc(e)
		for i := 0; reached && err == nil && i < len(indexes); i++ {
			err = errors.Join(f.indexable(o.rec), derived.Derive(indexes[i], e.Key, document))
			for _, entry := range derived.List {
				balance, hash := l.account(indexes[i], asStored(entry, e))
				*balance += hash
			}
		}
		unreadable = unreadable || err != nil
	})
	for i := 0; err == nil && i < len(indexes); i++ {
		err = db.trace(ctx, indexes[i].Space, func(e stores.Entry, reached bool) {
			balance, hash := l.account(indexes[i], e)
			*balance -= hash
			if !reached {
				*balance -= hash // unsettled, whether or not a record calls for it
			}
		})
	}
	if err != nil || !unreadable && !slices.ContainsFunc(l.accounts[:], func(balance uint64) bool { return balance != 0 }) {
		return nil, err
	}
	return l, nil
}

// asStored returns what the store holds for an index entry of a record.
func asStored(entry index.Entry, record stores.Entry) stores.Entry {
	return stores.Entry{Key: entry.Key, Value: entry.Value(record.Key), Expires: record.Expires}
}

// trace visits the entries of a space, and says whether a lookup reaches each too.
// Damage to an engine's pages can hide an entry from lookups and not from scans.
func (db *DB) trace(ctx context.Context, space string, visit func(e stores.Entry, reached bool)) error {
	return pages(ctx, db.store, stores.Range{Space: space}, newBatcher(), func(page []stores.Entry) error {
		reached := make([]bool, len(page))
		err := db.store.Get(ctx, keysOf(space, page), func(i int, _ stores.Entry) error {
			reached[i] = true
			return nil
		})
		for i := 0; err == nil && i < len(page); i++ {
			visit(page[i], reached[i])
		}
		return err
	})
}
