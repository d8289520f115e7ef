package embedded

import (
	"context"
	"slices"
	"time"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/expiry"
)

// findIndexes marks every space that has an expiry index as due.
func (s *Store) findIndexes() error {
	return s.read(context.Background(), func(r *reader) error {
		for _, name := range r.cursor.Spaces() {
			if space, ok := expiry.Indexed(name); ok {
				s.due[space] = 1
			}
		}
		return nil
	})
}

// postponeWithin is how soon an entry must be due for a longer life to leave its
// listing alone, which spares a refresh two of its three writes. The sweep lists
// it again. A listing that outlasts its entry does so by no more than this.
const postponeWithin = int64(24 * time.Hour / time.Millisecond)

// withIndexWrites returns writes, after the changes to the expiry indexes that
// keep each expiring entry listed at its time or earlier. It reads nothing in a
// space where no entry expires.
func (s *Store) withIndexWrites(v *view, writes []*stores.Write) []*stores.Write {
	var index []stores.Write
	for _, w := range writes {
		var old, next int64
		due, indexed := s.due[w.Space]
		if indexed {
			old = storedExpiry(v.cursor, w.Space, w.Key)
		}
		if !w.Delete {
			next = w.Expires
		}
		if old == next || 0 < old && old < next && v.clock.Passed(old-postponeWithin) {
			continue
		}
		if old != 0 {
			index = append(index, listing(w.Space, w.Key, old, true))
		}
		if next != 0 {
			index = append(index, listing(w.Space, w.Key, next, false))
			if !indexed || next < due {
				s.due[w.Space] = max(next, 1)
			}
		}
	}
	if index == nil {
		return writes
	}
	return slices.Concat(sorted(index), writes)
}

func listing(space string, key []byte, expires int64, remove bool) stores.Write {
	return stores.Write{Space: expiry.IndexSpace(space), Key: expiry.IndexKey(expires, key), Delete: remove}
}

// storedExpiry returns 0 unless the key has an entry with an undamaged expiry.
func storedExpiry(c Cursor, space string, key []byte) int64 {
	stored, _ := c.Find(space, key)
	if _, expires, ok := expiry.Split(stored); ok {
		return expires
	}
	return 0
}
