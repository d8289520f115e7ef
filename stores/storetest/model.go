package storetest

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kvmap/kvmap/stores"
)

// entry is a comparable copy of a stores.Entry.
type entry struct {
	key, value string
	expires    int64
}

func copyEntry(e stores.Entry) entry {
	return entry{key: string(e.Key), value: string(e.Value), expires: e.Expires}
}

func (e entry) String() string {
	return fmt.Sprintf("%.24q=%.24q(%d bytes, expires %d)", e.key, e.value, len(e.value), e.expires)
}

// model is what the store should hold: entries by key, by space. A space is in
// it from its first write until it is dropped.
type model map[string]map[string]entry

func (m model) apply(writes []stores.Write) {
	for _, w := range writes {
		if w.Delete {
			delete(m[w.Space], string(w.Key))
			continue
		}
		if m[w.Space] == nil {
			m[w.Space] = map[string]entry{}
		}
		m[w.Space][string(w.Key)] = entry{key: string(w.Key), value: string(w.Value), expires: w.Expires}
	}
}

// get returns the entry of a key, unless it is missing or has expired.
func (m model) get(space, key string) (entry, bool) {
	e, ok := m[space][key]
	if !ok || (e.expires != 0 && e.expires <= time.Now().UnixMilli()) {
		return entry{}, false
	}
	return e, true
}

// scan returns the entries of r in scan order, whatever its Limit. It does not
// use the methods of Range, so that it checks the drivers that do.
func (m model) scan(r stores.Range) []entry {
	var found []entry
	for _, key := range slices.Sorted(maps.Keys(m[r.Space])) {
		if e, ok := m.get(r.Space, key); ok && inRange([]byte(key), r) {
			found = append(found, e)
		}
	}
	if r.Reverse {
		slices.Reverse(found)
	}
	return found
}

// inRange reports whether key is within the bounds of r, and past its Resume.
func inRange(key []byte, r stores.Range) bool {
	if bytes.Compare(key, r.Start) < 0 {
		return false
	}
	if len(r.End) > 0 && bytes.Compare(key, r.End) >= 0 {
		return false
	}
	if r.Resume == nil {
		return true
	}
	if r.Reverse {
		return bytes.Compare(key, r.Resume) < 0
	}
	return bytes.Compare(key, r.Resume) > 0
}
