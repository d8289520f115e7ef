package integrity

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/index"
	"github.com/kvmap/kvmap/stores"
)

// sortedRun is a range of records that a build adds in the order of the index. In the
// order of their keys, each would cost a B-tree a page of its own.
type sortedRun struct {
	opener  entity.Opener
	index   *index.Index
	derived index.Entries

	// keys holds, for each record, its first entry's key and then its own.
	keys    []byte
	members []member
	// recordBytes is the size of the records, and lastKey the highest of their keys.
	recordBytes int
	lastKey     []byte
}

// member is a record of a run. Its entry's key is keys[start:key], and its own keys[key:end].
type member struct{ start, key, end, size uint32 }

const (
	// maxRunBytes is the most memory that a run takes.
	maxRunBytes = 24 << 20
	// maxRecordBytes should fit a store's cache, since a run's records are read again in no order.
	maxRecordBytes = 64 << 20
)

func (r *sortedRun) add(records []stores.Entry) {
	for _, e := range records {
		start := len(r.keys)
		r.keys = append(r.keys, r.firstEntryKey(e)...)
		key := len(r.keys)
		r.keys = append(r.keys, e.Key...)
		r.members = append(r.members, member{uint32(start), uint32(key), uint32(len(r.keys)), uint32(len(e.Value))})
		r.recordBytes += len(e.Value)
		r.lastKey = e.Key
	}
}

// firstEntryKey returns nil for a record that cannot be read. The order is only for
// speed, and adding the record to the index reports what is wrong with it.
func (r *sortedRun) firstEntryKey(record stores.Entry) []byte {
	document, err := r.opener.OpenDoc(record)
	if err != nil {
		return nil
	}
	if err := r.derived.Derive(r.index, record.Key, document); err != nil || len(r.derived.List) == 0 {
		return nil
	}
	return r.derived.List[0].Key
}

func (r *sortedRun) full() bool {
	return len(r.keys)+len(r.members)*binary.Size(member{}) >= maxRunBytes || r.recordBytes >= maxRecordBytes
}

func (r *sortedRun) sort() {
	slices.SortFunc(r.members, func(a, b member) int {
		return cmp.Or(bytes.Compare(r.keys[a.start:a.key], r.keys[b.start:b.key]), cmp.Compare(a.start, b.start))
	})
}

// records returns the keys of some members, in order, and the size of their records.
func (r *sortedRun) records(members []member) (keys []stores.Key, size int) {
	members = slices.Clone(members)
	slices.SortFunc(members, func(a, b member) int { return cmp.Compare(a.start, b.start) })
	keys = make([]stores.Key, len(members))
	for i, m := range members {
		keys[i] = stores.Key{Space: r.opener.Schema.Name, Bytes: r.keys[m.key:m.end]}
		size += int(m.size)
	}
	return keys, size
}

func (r *sortedRun) reset() {
	r.keys = r.keys[:0]
	r.members = r.members[:0]
	r.recordBytes = 0
}
