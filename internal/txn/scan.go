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
	ranges = slices.Clone(ranges)
	written := false
	for i := range ranges {
		ranges[i].Stamp = true
		written = written || tx.space(ranges[i].Space).writes > 0
	}
	var stored []held
	if written {
		stored, scanned, err = scanHeld(ctx, tx.store, ranges)
	} else {
		scanned, err = tx.store.Scan(ctx, ranges, visit)
	}
	if err != nil {
		return nil, err
	}
	for i := range ranges {
		covered := ranges[i].Covered(scanned[i])
		covered.Key, covered.End = tx.own(covered.Key), tx.own(covered.End)
		tx.ranges = append(tx.ranges, covered)
		if !written {
			continue
		}
		n := 0
		for n < len(stored) && stored[n].i == i {
			n++
		}
		o := overlay{stored: stored[:n], reverse: covered.Reverse, left: ranges[i].Limit, visit: func(e stores.Entry) (bool, error) { return visit(i, e) }}
		if o.run(tx.sorted(tx.space(covered.Space)), covered.Key, covered.End); o.err != nil {
			return nil, o.err
		}
		if stored = stored[n:]; o.stoppedAt != nil {
			scanned[i].Resume = bytes.Clone(o.stoppedAt)
		}
	}
	return scanned, nil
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
		r.Resume, r.Limit = scanned[0].Resume, max(limit-n, 0)
	}
}

func (tx *Tx) sorted(s *space) *btree.Map[string, *cell] {
	if s.dirty == nil {
		s.dirty = new(btree.Map[string, *cell])
		for _, c := range tx.cells {
			if c.space == s && c.written {
				s.dirty.Set(mem.String(c.key), c)
			}
		}
	}
	return s.dirty
}

// overlay merges the entries that a scan found with the writes in its range.
type overlay struct {
	stored  []held
	reverse bool
	left    int // of the limit; 0 for none
	visit   func(stores.Entry) (bool, error)

	stoppedAt []byte
	err       error
}

func (o *overlay) run(writes *btree.Map[string, *cell], start, end []byte) {
	step := func(_ string, c *cell) bool {
		if !stores.Within(c.key, start, end) {
			return o.reverse && bytes.Equal(c.key, end)
		}
		return !c.written || o.merge(c)
	}
	switch {
	case !o.reverse:
		writes.Ascend(mem.String(start), step)
	case len(end) > 0:
		writes.Descend(mem.String(end), step)
	default:
		writes.Reverse(step)
	}
	for i := 0; i < len(o.stored) && o.stoppedAt == nil; i++ {
		o.emit(o.stored[i].Entry)
	}
}

// merge emits the stored entries that come before a write, and then the write.
func (o *overlay) merge(c *cell) bool {
	for len(o.stored) > 0 {
		e := o.stored[0].Entry
		order := bytes.Compare(e.Key, c.key)
		if order != 0 && order > 0 != o.reverse {
			break
		}
		if o.stored = o.stored[1:]; order != 0 && !o.emit(e) {
			return false
		}
	}
	return !c.live() || o.emit(stores.Entry{Key: c.key, Value: c.value, Expires: c.expires})
}

func (o *overlay) emit(e stores.Entry) (more bool) {
	more, o.err = o.visit(e)
	if o.left--; !more || o.err != nil || o.left == 0 {
		o.stoppedAt = e.Key
	}
	return o.stoppedAt == nil
}
