package engine

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/kvmap/kvmap/internal/index"
	"github.com/kvmap/kvmap/stores"
)

// sortedRun is a stretch of records that a build enters in the order of the index.
// In the order of their keys, each would cost a B-tree a page of its own.
type sortedRun struct {
	opener
	index   *index.Index
	derived index.Entries

	// keys holds, for each record, its first entry's key and then its own.
	keys    []byte
	members []member
	// spanned is the bytes of the records, and last the highest key.
	spanned int
	last    []byte
}

type member struct{ start, key, end, size uint32 }

// The most that a run holds, and the most bytes of records that it spans. Those
// are read again in no order, so they should fit an engine's cache.
const runBytes, runSpan = 24 << 20, 64 << 20

func (r *sortedRun) add(records []stores.Entry) {
	for _, e := range records {
		start := len(r.keys)
		// The order is only for speed, and entering the record reports what is wrong with it.
		if document, err := r.openDoc(e); err == nil && r.derived.Derive(r.index, e.Key, document) == nil && len(r.derived.List) > 0 {
			r.keys = append(r.keys, r.derived.List[0].Key...)
		}
		key := len(r.keys)
		r.keys = append(r.keys, e.Key...)
		r.members = append(r.members, member{uint32(start), uint32(key), uint32(len(r.keys)), uint32(len(e.Value))})
		r.spanned = r.spanned + len(e.Value)
		r.last = e.Key
	}
}

func (r *sortedRun) full() bool {
	return len(r.keys)+len(r.members)*binary.Size(member{}) >= runBytes || r.spanned >= runSpan
}

func (r *sortedRun) sort() {
	slices.SortFunc(r.members, func(a, b member) int {
		return cmp.Or(bytes.Compare(r.keys[a.start:a.key], r.keys[b.start:b.key]), cmp.Compare(a.start, b.start))
	})
}

// records returns the keys of some members, in order, and the bytes of their records.
func (r *sortedRun) records(members []member) (keys []stores.Key, size int) {
	members = slices.Clone(members)
	slices.SortFunc(members, func(a, b member) int { return cmp.Compare(a.start, b.start) })
	keys = make([]stores.Key, len(members))
	for i, m := range members {
		keys[i] = stores.Key{Space: r.fit.Name, Bytes: r.keys[m.key:m.end]}
		size = size + int(m.size)
	}
	return keys, size
}

func (r *sortedRun) reset() {
	r.keys = r.keys[:0]
	r.members = r.members[:0]
	r.spanned = 0
}
