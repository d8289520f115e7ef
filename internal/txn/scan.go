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
func (tx *Tx) Scan(
	ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error),
) ([]stores.Scanned, error) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	request := slices.Clone(ranges)
	hasWrites := false
	for i := range request {
		s := tx.space(request[i].Space)
		request[i].Stamp = true
		request[i].Resume = s.resumePastOverwritten(&request[i])
		hasWrites = hasWrites || s.hasWrites
	}
	if hasWrites {
		return tx.scanWithWrites(ctx, ranges, request, visit)
	}
	scanned, err := tx.store.Scan(ctx, request, visit)
	if err != nil {
		tx.readErr = err
		return nil, err
	}
	for i := range request {
		tx.addRangeCheck(request[i].Covered(scanned[i]))
	}
	return scanned, nil
}

// scanWithWrites sends request to the store, and visits its entries merged with the
// run's writes. ranges is what the caller asked for, of which request may skip a part.
func (tx *Tx) scanWithWrites(
	ctx context.Context, ranges, request []stores.Range, visit func(int, stores.Entry) (bool, error),
) ([]stores.Scanned, error) {
	stored, scanned, err := scanCopies(ctx, tx.store, request)
	if err != nil {
		tx.readErr = err
		return nil, err
	}
	for i := range request {
		tx.addRangeCheck(request[i].Covered(scanned[i]))
		n := 0
		for n < len(stored) && stored[n].requestIndex == i {
			n++
		}
		s := tx.space(request[i].Space)
		o := overlay{
			stored:    tx.dropOverwritten(s, &request[i], stored[:n]),
			reverse:   ranges[i].Reverse,
			limitLeft: ranges[i].Limit,
			visit:     func(e stores.Entry) (bool, error) { return visit(i, e) },
		}
		stored = stored[n:]
		// The run's puts count in the part that the request skipped too.
		covered := ranges[i].Covered(scanned[i])
		if err := o.run(tx.sortedPuts(s), covered.Key, covered.End); err != nil {
			return nil, err
		}
		if o.stoppedAt != nil {
			scanned[i].Resume = bytes.Clone(o.stoppedAt)
		}
	}
	return scanned, nil
}

// addRangeCheck copies the bounds, which belong to the caller of Scan.
func (tx *Tx) addRangeCheck(check stores.Check) {
	check.Key = tx.copies.Clone(check.Key)
	check.End = tx.copies.Clone(check.End)
	tx.rangeChecks = append(tx.rangeChecks, check)
}

// Count counts by scanning, since only a scan gives the stamp that a check needs. For the
// exception, see [Tx.AllowLoneCount].
func (tx *Tx) Count(ctx context.Context, r stores.Range) (int, error) {
	if n, first, err := tx.countInStore(ctx, r); first {
		return n, err
	}
	limit := r.Limit
	n := 0
	for {
		scanned, err := tx.Scan(ctx, []stores.Range{r}, func(int, stores.Entry) (bool, error) {
			n++
			return true, nil
		})
		if err != nil {
			return 0, err
		}
		if scanned[0].Resume == nil || limit > 0 && n == limit {
			return n, nil
		}
		r.Resume = scanned[0].Resume
		r.Limit = max(limit-n, 0)
	}
}

// scanOrigin is the bound that a range is read from, and the direction.
type scanOrigin struct {
	bound   string
	reverse bool
}

func originOf(r *stores.Range) scanOrigin {
	if r.Reverse {
		return scanOrigin{bound: string(r.End), reverse: true}
	}
	return scanOrigin{bound: string(r.Start)}
}

// resumePastOverwritten returns the Resume for the store's scan of a range: its own,
// or a later one if the run has overwritten all the entries in between.
func (s *spaceState) resumePastOverwritten(r *stores.Range) []byte {
	if s.overwrittenUpTo == nil {
		return r.Resume
	}
	upTo := s.overwrittenUpTo[originOf(r)]
	start, end := r.Bounds()
	if upTo != nil && stores.Within(upTo, start, end) {
		return upTo
	}
	return r.Resume
}

// dropOverwritten returns the entries of a scan that the run has neither put nor
// deleted. If the scan began with others, it moves overwrittenUpTo past them.
func (tx *Tx) dropOverwritten(s *spaceState, r *stores.Range, stored []copiedEntry) []copiedEntry {
	overwritten := func(e copiedEntry) bool {
		k := tx.findState(s, e.Key)
		return k != nil && k.written
	}
	leading := 0
	for leading < len(stored) && overwritten(stored[leading]) {
		leading++
	}
	// The overwritten part grows only if the scan started exactly where it ends.
	if leading > 0 && bytes.Equal(r.Resume, s.overwrittenUpTo[originOf(r)]) {
		if s.overwrittenUpTo == nil {
			s.overwrittenUpTo = map[scanOrigin][]byte{}
		}
		s.overwrittenUpTo[originOf(r)] = stored[leading-1].Key
	}
	return slices.DeleteFunc(stored[leading:], overwritten)
}

// sortedPuts returns s.sortedPuts, which it builds on first use.
func (tx *Tx) sortedPuts(s *spaceState) *btree.Map[string, *keyState] {
	if s.sortedPuts != nil {
		return s.sortedPuts
	}
	s.sortedPuts = new(btree.Map[string, *keyState])
	for _, k := range tx.keys {
		if k.space == s && k.isPut() {
			s.sortedPuts.Set(mem.String(k.key), k)
		}
	}
	return s.sortedPuts
}
