package memtable

import (
	"bytes"
	"encoding/binary"
)

// run is writes in the order of their keys, with no key twice.
type run []entry

// entry says where a write is among its table's batches.
type entry struct {
	head   uint64 // the key's first bytes, which decide most comparisons
	batch  uint32
	offset uint32
}

func headOf(key []byte) uint64 {
	var head [8]byte
	copy(head[:], key)
	return binary.BigEndian.Uint64(head[:])
}

func (t *Table) parse(e entry) (key, stored []byte) { return parseEntry(t.batches[e.batch][e.offset:]) }

func (t *Table) key(e entry) []byte {
	key, _ := t.parse(e)
	return key
}

func (t *Table) compare(a, b entry) int {
	if a.head < b.head {
		return -1
	}
	if a.head > b.head {
		return 1
	}
	return bytes.Compare(t.key(a), t.key(b))
}

// search returns the index of the first entry that is not below key, and whether it has that key.
func (t *Table) search(r run, key []byte) (int, bool) {
	head := headOf(key)
	low := 0
	for high := len(r); low < high; {
		middle := int(uint(low+high) / 2)
		below := r[middle].head < head
		if r[middle].head == head {
			order := bytes.Compare(t.key(r[middle]), key)
			if order == 0 {
				return middle, true
			}
			below = order < 0
		}
		if below {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low, false
}

// Each run but the newest has at least minRun entries, and is runRatio times as long as the
// next. So a space with a million writes has at most nine.
const (
	minRun   = 32
	runRatio = 4
)

func (t *Table) addRun(s *space, newest run) {
	for len(s.runs) > 0 {
		last := len(s.runs) - 1
		if len(s.runs[last]) >= max(minRun, runRatio*len(newest)) {
			break
		}
		newest = t.merge(s.runs[last], newest)
		s.runs[last] = nil
		s.runs = s.runs[:last]
	}
	s.runs = append(s.runs, newest)
}

// merge returns a new run with the entries of both. Where they share a key, it has the newer.
func (t *Table) merge(older, newer run) run {
	merged := make(run, 0, len(older)+len(newer))
	if t.compare(older[len(older)-1], newer[0]) < 0 { // as with ascending keys
		return append(append(merged, older...), newer...)
	}
	for len(older) > 0 && len(newer) > 0 {
		order := t.compare(older[0], newer[0])
		if order < 0 {
			merged = append(merged, older[0])
		} else {
			merged = append(merged, newer[0])
			newer = newer[1:]
		}
		if order <= 0 {
			older = older[1:]
		}
	}
	return append(append(merged, older...), newer...)
}
