package memtable

import (
	"bytes"
	"slices"
)

// Iterator goes over the latest write to each key of a range, deletes included. The zero value is at its end.
type Iterator struct {
	// Key is nil at the end. Stored is empty for a delete.
	Key, Stored []byte

	reverse bool
	sources []source // those with entries left, the newest first
}

// source is what is left of one run.
type source struct {
	table       *Table
	rest        run
	head        uint64 // of the next entry, as are the two below
	key, stored []byte
}

// Seek moves to the first write in a range, or in reverse to the last. An empty end is no bound.
// The tables are given the newest first.
func (it *Iterator) Seek(space string, start, end []byte, reverse bool, tables ...*Table) {
	it.reverse = reverse
	it.sources = it.sources[:0]
	for _, t := range tables {
		s := t.space(space)
		if s == nil {
			continue
		}
		for _, r := range slices.Backward(s.runs) {
			next := source{table: t, rest: t.within(r, start, end)}
			if next.advance(reverse) {
				it.sources = append(it.sources, next)
			}
		}
	}
	it.Next()
}

// within returns the part of a run that is in a range.
func (t *Table) within(r run, start, end []byte) run {
	first, _ := t.search(r, start)
	r = r[first:]
	if len(end) == 0 || len(r) == 0 {
		return r
	}
	if r[0].head > headOf(end) { // most ranges have no recent write
		return nil
	}
	count, _ := t.search(r, end)
	return r[:count]
}

// advance reports whether there was another entry.
func (s *source) advance(reverse bool) bool {
	if len(s.rest) == 0 {
		return false
	}
	var e entry
	if reverse {
		e = s.rest[len(s.rest)-1]
		s.rest = s.rest[:len(s.rest)-1]
	} else {
		e = s.rest[0]
		s.rest = s.rest[1:]
	}
	s.head = e.head
	s.key, s.stored = s.table.parse(e)
	return true
}

// Next moves on by one key.
func (it *Iterator) Next() {
	if len(it.sources) == 0 {
		it.Key = nil
		it.Stored = nil
		return
	}
	first := &it.sources[0]
	for i := 1; i < len(it.sources); i++ {
		if it.precedes(&it.sources[i], first) {
			first = &it.sources[i]
		}
	}
	head := first.head
	it.Key = first.key
	it.Stored = first.stored
	for i := len(it.sources) - 1; i >= 0; i-- {
		s := &it.sources[i]
		if s.head == head && bytes.Equal(s.key, it.Key) && !s.advance(it.reverse) {
			it.sources = slices.Delete(it.sources, i, i+1)
		}
	}
}

// precedes is false for equal keys, so that the newer source wins.
func (it *Iterator) precedes(a, b *source) bool {
	if a.head != b.head {
		return (a.head < b.head) != it.reverse
	}
	order := bytes.Compare(a.key, b.key)
	return order != 0 && (order < 0) != it.reverse
}
