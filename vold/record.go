package vold

import "time"

// record holds the values that one source has announced for one key.
type record struct {
	_      struct{} `kv:"entity=vold"`
	ID     recordID `kv:"key"`
	Values []string
	// Timestamp orders the writes of a record, in milliseconds since 1970.
	Timestamp int64
	Expires   time.Time `kv:"expires"`
}

// recordID sorts so that the sources of a key, and the names with a prefix, are
// each one range of the store.
type recordID struct{ Scope, Type, Name, Source string }

func (id recordID) key() Key { return Key{Scope: id.Scope, Type: id.Type, Name: id.Name} }

// size is what the record counts for against the limits on memory and replies.
func (r *record) size() int {
	size := recordOverhead + r.ID.key().size() + len(r.ID.Source)
	for _, v := range r.Values {
		size += valueOverhead + len(v)
	}
	return size
}

func totalSize(records []*record) int {
	size := 0
	for _, r := range records {
		if r != nil {
			size += r.size()
		}
	}
	return size
}

func idsOf(records []*record) []recordID {
	ids := make([]recordID, len(records))
	for i, r := range records {
		ids[i] = r.ID
	}
	return ids
}
