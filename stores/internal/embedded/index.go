package embedded

import (
	"context"
	"slices"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/expiry"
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

// withIndexWrites returns writes, after the changes to the expiry indexes that
// they call for. It reads nothing in a space where no entry expires.
func (s *Store) withIndexWrites(c Cursor, writes []*stores.Write) []*stores.Write {
	var index []stores.Write
	for _, w := range writes {
		var old, next int64
		due, indexed := s.due[w.Space]
		if indexed {
			old = storedExpiry(c, w.Space, w.Key)
		}
		if !w.Delete {
			next = w.Expires
		}
		if old != 0 && old != next {
			index = append(index, indexWrite(w, old, true))
		}
		if next != 0 && old != next {
			index = append(index, indexWrite(w, next, false))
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

func indexWrite(w *stores.Write, expires int64, remove bool) stores.Write {
	return stores.Write{Space: expiry.IndexSpace(w.Space), Key: expiry.IndexKey(expires, w.Key), Delete: remove}
}

// storedExpiry returns 0 unless the key has an entry with an undamaged expiry.
func storedExpiry(c Cursor, space string, key []byte) int64 {
	stored, _ := c.Find(space, key)
	if _, expires, ok := expiry.Split(stored); ok {
		return expires
	}
	return 0
}
