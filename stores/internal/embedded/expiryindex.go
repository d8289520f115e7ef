package embedded

import (
	"context"
	"encoding/binary"
	"strings"
	"time"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/expiry"
)

// A space with expiring entries has an expiry index, which lets the sweep find them without
// reading the others. An index entry is a time and then a key. Every expiring entry has one at
// its expiry or earlier. docs/format-stores.md specifies the bytes.

// indexPrefix and a space's name make the name of its index. No caller can write there,
// since a valid name has no blank.
const indexPrefix = " "

// longAgo is the earliest time in an index. Times before 1970 count as this, since 0 means never.
const longAgo = 1

func indexSpace(space string) string { return indexPrefix + space }

func indexKey(expires int64, key []byte) []byte {
	indexed := make([]byte, 0, 8+len(key))
	indexed = binary.BigEndian.AppendUint64(indexed, uint64(max(expires, longAgo)))
	return append(indexed, key...)
}

// splitIndexKey undoes indexKey. A damaged key gives a time that has passed, so the sweep removes it.
func splitIndexKey(indexed []byte) (expires int64, key []byte) {
	if len(indexed) < 8 {
		return longAgo, nil
	}
	return max(longAgo, int64(binary.BigEndian.Uint64(indexed))), indexed[8:]
}

// findIndexes has the next sweep look at every space that has an expiry index.
func (s *Store) findIndexes() error {
	return s.read(context.Background(), func(r *reader) error {
		for _, name := range r.cursor.Spaces() {
			if space, ok := strings.CutPrefix(name, indexPrefix); ok {
				s.nextExpiry[space] = longAgo
			}
		}
		return nil
	})
}

// maxStaleIndex is how soon an entry must be due to expire for a later expiry to leave its index
// entry as it is. That saves a refresh two of its three writes, and the sweep moves the index
// entry when it comes to it. If the entry is deleted, its index entry outlasts it by at most this.
const maxStaleIndex = int64(24 * time.Hour / time.Millisecond)

// indexWrites returns the changes to the expiry indexes that writes need. It reads nothing
// in a space where no entry expires.
func (s *Store) indexWrites(v *view, writes []*stores.Write) []stores.Write {
	var index []stores.Write
	for _, w := range writes {
		var before, after int64 // the key's expiry
		if _, hasIndex := s.nextExpiry[w.Space]; hasIndex {
			before = storedExpiry(v.cursor, w.Space, w.Key)
		}
		if !w.Delete {
			after = w.Expires
		}
		extended := 0 < before && before < after
		if before == after || (extended && v.clock.Passed(before-maxStaleIndex)) {
			continue
		}
		if before != 0 {
			index = append(index, stores.Write{Space: indexSpace(w.Space), Key: indexKey(before, w.Key), Delete: true})
		}
		if after != 0 {
			index = append(index, s.indexEntry(w))
		}
	}
	return index
}

// indexAppended adds to index what the writes of appends need. None of them replaces
// an entry that expires, so it reads nothing.
func (s *Store) indexAppended(index, appended []stores.Write) []stores.Write {
	for i := range appended {
		if appended[i].Expires != 0 {
			index = append(index, s.indexEntry(&appended[i]))
		}
	}
	return index
}

// indexEntry returns the index entry of a write that expires, and schedules its sweep.
func (s *Store) indexEntry(w *stores.Write) stores.Write {
	if earliest, hasIndex := s.nextExpiry[w.Space]; !hasIndex || w.Expires < earliest {
		s.nextExpiry[w.Space] = max(w.Expires, longAgo)
	}
	return stores.Write{Space: indexSpace(w.Space), Key: indexKey(w.Expires, w.Key)}
}

// storedExpiry returns 0 unless the key has an entry with an undamaged expiry.
func storedExpiry(c Cursor, space string, key []byte) int64 {
	stored, _ := c.Find(space, key)
	_, expires, ok := expiry.Split(stored)
	if !ok {
		return 0
	}
	return expires
}
