package txn

import (
	"bytes"
	"context"
	"slices"

	"github.com/tidwall/btree"

	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/stores"
)

// Scan reads ranges as the run's writes have left them, and checks at commit
// that the parts it went over are unchanged.
func (tx *Tx) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) (scanned []stores.Scanned, err error) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	asked := slices.Clone(ranges)
	written := false
	for i := range asked {
		s := tx.space(asked[i].Space)
		asked[i].Stamp, asked[i].Resume = true, s.resume(&asked[i])
		written = written || s.writes > 0
	}
	var stored []held
	if written {
		stored, scanned, err = scanHeld(ctx, tx.store, asked)
	} else {
		scanned, err = tx.store.Scan(ctx, asked, visit)
	}
	if err != nil {
		tx.noteFailure(err)
		return nil, err
	}
	for i := range asked {
		covered := asked[i].Covered(scanned[i])
		covered.Key, covered.End = tx.bytes.Clone(covered.Key), tx.bytes.Clone(covered.End)
		tx.ranges = append(tx.ranges, covered)
		if !written {
			continue
		}
		n := 0
		for n < len(stored) && stored[n].i == i {
			n++
		}
		s := tx.space(covered.Space)
		whole := ranges[i].Covered(scanned[i])
		o := overlay{stored: tx.unwritten(s, &asked[i], stored[:n]), reverse: covered.Reverse, left: ranges[i].Limit}
		o.visit = func(e stores.Entry) (bool, error) { return visit(i, e) }
		o.run(tx.sortedPuts(s), whole.Key, whole.End)
		if o.err != nil {
			return nil, o.err
		}
		stored = stored[n:]
		if o.stoppedAt != nil {
			scanned[i].Resume = bytes.Clone(o.stoppedAt)
		}
	}
	return scanned, nil
}

// origin is the bound that a range is read from.
type origin struct {
	bound   string
	reverse bool
}

func originOf(r *stores.Range) origin {
	if r.Reverse {
		return origin{string(r.End), true}
	}
	return origin{string(r.Start), false}
}

// resume returns where the store's scan of a range can start.
func (s *space) resume(r *stores.Range) []byte {
	if s.passed == nil {
		return r.Resume
	}
	passed := s.passed[originOf(r)]
	if start, end := r.Bounds(); passed != nil && stores.Within(passed, start, end) {
		return passed
	}
	return r.Resume
}

// unwritten returns those of a scan's entries that the run has left alone, and
// notes how far the others reach from the start of the range.
func (tx *Tx) unwritten(s *space, asked *stores.Range, stored []held) []held {
	written := func(e held) bool {
		c := tx.find(s, e.Key)
		return c != nil && c.written
	}
	n := 0
	for n < len(stored) && written(stored[n]) {
		n++
	}
	if n > 0 && bytes.Equal(asked.Resume, s.passed[originOf(asked)]) {
		if s.passed == nil {
			s.passed = map[origin][]byte{}
		}
		s.passed[originOf(asked)] = stored[n-1].Key
	}
	return slices.DeleteFunc(stored[n:], written)
}

// Count counts by scanning, since only a scan gives a stamp.
func (tx *Tx) Count(ctx context.Context, r stores.Range) (n int, err error) {
	for limit := r.Limit; ; {
		scanned, err := tx.Scan(ctx, []stores.Range{r}, func(int, stores.Entry) (bool, error) {
			n++
			return true, nil
		})
		if err != nil || scanned[0].Resume == nil || n == limit && limit > 0 {
			return n, err
		}
		r.Resume = scanned[0].Resume
		r.Limit = max(limit-n, 0)
	}
}

func (tx *Tx) sortedPuts(s *space) *btree.Map[string, *cell] {
	if s.puts == nil {
		s.puts = new(btree.Map[string, *cell])
		for _, c := range tx.cells {
			if c.space == s && c.put() {
				s.puts.Set(mem.String(c.key), c)
			}
		}
	}
	return s.puts
}

// overlay merges the entries that a scan found with the puts in its range, which
// have other keys.
type overlay struct {
	stored  []held
	reverse bool
	left    int // of the limit; 0 for none
	visit   func(stores.Entry) (bool, error)

	stoppedAt []byte
	err       error
}

func (o *overlay) run(puts *btree.Map[string, *cell], start, end []byte) {
	step := func(_ string, c *cell) bool {
		if !stores.Within(c.key, start, end) {
			return o.reverse && bytes.Equal(c.key, end)
		}
		return o.merge(c)
	}
	switch {
	case !o.reverse:
		puts.Ascend(mem.String(start), step)
	case len(end) > 0:
		puts.Descend(mem.String(end), step)
	default:
		puts.Reverse(step)
	}
	for i := 0; i < len(o.stored) && o.stoppedAt == nil; i++ {
		o.emit(o.stored[i].Entry)
	}
}

// merge emits the stored entries that come before a put, and then the put.
func (o *overlay) merge(c *cell) bool {
	for len(o.stored) > 0 && bytes.Compare(o.stored[0].Key, c.key) > 0 == o.reverse {
		e := o.stored[0].Entry
		o.stored = o.stored[1:]
		if !o.emit(e) {
			return false
		}
	}
	return !c.live() || o.emit(stores.Entry{Key: c.key, Value: c.value, Expires: c.expires})
}

func (o *overlay) emit(e stores.Entry) (more bool) {
	more, o.err = o.visit(e)
	o.left--
	if !more || o.err != nil || o.left == 0 {
		o.stoppedAt = e.Key
	}
	return o.stoppedAt == nil
}
