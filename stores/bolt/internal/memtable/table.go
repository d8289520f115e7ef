// Package memtable holds in memory the writes that a bolt store has logged and not yet put in its file.
//
// A table is a small log-structured merge tree. The writes of a commit come sorted, so each
// space has a few sorted runs, and a new run is merged with those that are not much longer. Runs
// never change, so readers take no lock, and a commit that fails has nothing to undo. They hold no
// pointers either, so the garbage collector passes over them.
package memtable

import (
	"slices"
	"sync/atomic"
)

// Table is a set of writes that does not change. It is safe for concurrent use, and nil is an empty one.
type Table struct {
	batches [][]byte
	spaces  []*space // in order of their names
	writes  int      // in the batches, counting those that later ones replace
	filter  *filter  // nil while the table is small
	// skipped counts the deletes that scans have passed over. Like filter, it is shared with
	// the tables that this one was made from.
	skipped *atomic.Int64
}

// space holds the writes to one space. It does not change once its table is returned.
type space struct {
	name string
	hash uint64
	runs []run // the oldest, which is the longest, first
	// hadPut is false if all its writes are deletes.
	hadPut bool
}

// With returns a table that also has the writes of a batch from Encode, which it keeps. Calls must
// not overlap, and of the tables made from one table only the latest may be used.
func (t *Table) With(batch []byte) *Table {
	var next Table
	if t == nil {
		next.skipped = new(atomic.Int64)
	} else {
		next = *t
	}
	next.batches = append(next.batches, batch)
	next.spaces = slices.Clone(next.spaces)
	for offset := 0; offset < len(batch); {
		offset = next.addSection(offset)
	}
	if next.filter == nil && next.writes >= minFiltered {
		next.startFilter()
	}
	return &next
}

// addSection adds the section at an offset in the last batch, and returns its end.
func (t *Table) addSection(offset int) int {
	last := len(t.batches) - 1
	batch := t.batches[last]
	name, count, size := parseSection(batch[offset:])
	offset += size
	t.writes += count
	s := t.copySpace(name)
	sorted := make(run, 0, count)
	for range count {
		key, stored := parseEntry(batch[offset:])
		e := entry{head: headOf(key), batch: uint32(last), offset: uint32(offset)}
		if n := len(sorted); n > 0 && t.compare(sorted[n-1], e) >= 0 {
			t.addRun(s, sorted[:n:n])
			sorted = sorted[n:]
		}
		sorted = append(sorted, e)
		s.hadPut = s.hadPut || len(stored) > 0
		t.filter.add(s, key)
		offset += entryHeaderSize + len(key) + len(stored)
	}
	t.addRun(s, sorted)
	return offset
}

// copySpace gives the table a space of its own to change.
func (t *Table) copySpace(name []byte) *space {
	i, found := t.searchSpaces(string(name))
	if !found {
		s := &space{name: string(name), hash: hashSpace(name)}
		t.spaces = slices.Insert(t.spaces, i, s)
		return s
	}
	s := *t.spaces[i]
	s.runs = append(make([]run, 0, len(s.runs)+1), s.runs...)
	t.spaces[i] = &s
	return &s
}

func (t *Table) searchSpaces(name string) (int, bool) {
	low := 0
	for high := len(t.spaces); low < high; {
		middle := (low + high) / 2
		if t.spaces[middle].name < name {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low, low < len(t.spaces) && t.spaces[low].name == name
}

// space returns nil if the table has no write to it.
func (t *Table) space(name string) *space {
	if t == nil {
		return nil
	}
	i, found := t.searchSpaces(name)
	if !found {
		return nil
	}
	return t.spaces[i]
}

// Spaces lists, in order, the spaces that have writes.
func (t *Table) Spaces() []string {
	if t == nil {
		return nil
	}
	names := make([]string, len(t.spaces))
	for i, s := range t.spaces {
		names[i] = s.name
	}
	return names
}

// HadPut reports whether any write to a space was not a delete.
func (t *Table) HadPut(space string) bool {
	s := t.space(space)
	return s != nil && s.hadPut
}

// Find returns the latest write to a key. stored is empty if that is a delete.
func (t *Table) Find(space string, key []byte) (stored []byte, found bool) {
	s := t.space(space)
	if s == nil || !t.filter.mayHave(s, key) {
		return nil, false
	}
	for _, r := range slices.Backward(s.runs) {
		if i, found := t.search(r, key); found {
			_, stored = t.parse(r[i])
			return stored, true
		}
	}
	return nil, false
}

// Writes returns how many writes were added, also to the same key.
func (t *Table) Writes() int {
	if t == nil {
		return 0
	}
	return t.writes
}

// Overhead returns about how much memory the table takes beyond its batches.
func (t *Table) Overhead() int {
	const entrySize = 16
	return t.Writes() * entrySize
}

// Skipped returns how many times a scan has had to pass over one of the table's deletes.
func (t *Table) Skipped() int64 {
	if t == nil {
		return 0
	}
	return t.skipped.Load()
}

// AddSkipped adds to Skipped.
func (t *Table) AddSkipped(n int) {
	if t != nil {
		t.skipped.Add(int64(n))
	}
}
