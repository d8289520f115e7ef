package query

import (
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// feed walks a plan's branches for candidates.
type feed struct {
	plan *Plan
	// current is the branch being read, which has earlier ones before it.
	current *branch
	earlier int
	// rest is the spans of the branch that are left, the first from resume on.
	rest   spans
	resume []byte
	// window is how many spans to ask for at once.
	window int
	// slack is how many more entries to ask for than are wanted. It grows while
	// scans find none, as where a transaction has deleted them.
	slack     int
	exhausted bool
	merge     *merger

	// The scan under way: its visit, and how many entries it wants and has had.
	visit         visitor
	want, visited int
	// full, set by the visit, ends the scan early.
	full bool

	feedBuffers
}

// visitor takes a scanned entry, and returns how many results there are by then.
type visitor func(key, value []byte) (results int, err error)

// feedBuffers is what a feed keeps from one query to the next.
type feedBuffers struct {
	// keys are the candidates, and via the index entry that led to each.
	keys  []stores.Key
	via   [][]byte
	bytes []byte

	ranges []stores.Range
	totals []int // the results that there were at the end of each range

	// These are methods of the feed, bound once since that allocates.
	onScanned func(int, stores.Entry) (bool, error)
	onEntry   visitor
	onClaim   func(int, stores.Entry) error
}

// resized returns n zero values, in the memory of s if it has room.
func resized[T any](s []T, n int) []T { return append(s[:0], make([]T, n)...) }

// backwards reports whether branches are read from their ends.
func (f *feed) backwards() bool { return f.plan.reverse && f.plan.mode != sorted }

// scansRecords moves on to the branch that is due, and reports whether it
// yields whole records.
func (f *feed) scansRecords() bool {
	if len(f.rest) == 0 {
		if f.current != nil {
			f.earlier++
		}
		f.current = &f.plan.branches[f.earlier]
		f.rest = f.current.spans
		f.window = BulkChunk
		if f.backwards() && len(f.rest) > 1 {
			f.rest = slices.Clone(f.rest)
			slices.Reverse(f.rest)
		}
	}
	return f.current.index == nil && !f.current.lookup
}

// finish drops the first n spans of the branch.
func (f *feed) finish(n int) {
	f.rest = f.rest[n:]
	f.exhausted = len(f.rest) == 0 && (f.earlier == len(f.plan.branches)-1 || f.plan.mode == merged)
}

// scan reads on in the branch, for about want entries. It returns how many of the
// results count: any that follow a range which did not end will be visited again.
func (f *feed) scan(ctx context.Context, r txn.Reader, want int, visit visitor) (kept int, err error) {
	f.ranges = resized(f.ranges, min(len(f.rest), f.window, max(want, smallestChunk)))
	ranges := f.ranges
	if len(ranges) == 0 {
		f.finish(0)
		return 0, ctx.Err()
	}
	for i, s := range f.rest[:len(ranges)] {
		ranges[i] = stores.Range{Space: f.current.space, Start: s.lo, End: s.hi, Reverse: f.backwards(), Limit: want + f.slack}
	}
	ranges[0].Resume = f.resume
	f.totals = resized(f.totals, len(ranges))
	f.visit = visit
	f.want = want
	f.visited = 0
	f.full = false
	scanned, err := r.Scan(ctx, ranges, f.onScanned)
	if err != nil {
		return 0, err
	}
	ended := 0
	for f.resume = nil; ended < len(ranges); ended++ {
		kept = max(kept, f.totals[ended])
		f.resume = scanned[ended].Resume
		if f.resume != nil {
			break
		}
	}
	f.window = 2*ended + 1
	if f.visited == 0 && f.resume != nil {
		f.slack = min(2*f.slack+want, BulkChunk)
	} else {
		f.slack = 0
	}
	f.finish(ended)
	return kept, nil
}

func (f *feed) scanned(i int, e stores.Entry) (more bool, err error) {
	f.totals[i], err = f.visit(e.Key, e.Value)
	f.visited++
	return !f.full && (f.visited < f.want || len(f.ranges) == 1), err
}

// find sets keys to about want more candidates.
func (f *feed) find(ctx context.Context, r txn.Reader, want int) error {
	f.keys = f.keys[:0]
	f.via = f.via[:0]
	f.bytes = f.bytes[:0]
	switch {
	case f.plan.mode == merged:
		return f.findMerged(ctx, r, want)
	case f.current.lookup:
		return f.lookUp(ctx, r, want)
	}
	kept, err := f.scan(ctx, r, want, f.onEntry)
	f.keys = f.keys[:kept]
	f.via = f.via[:kept]
	return err
}

func (f *feed) candidate(key []byte) {
	f.keys = append(f.keys, stores.Key{Space: f.plan.table.entity.Name, Bytes: key})
}

// found makes a candidate of an index entry.
func (f *feed) found(entry, value []byte) (candidates int, err error) {
	start := len(f.bytes)
	f.bytes = append(append(f.bytes, entry...), value...)
	entry, value = f.bytes[start:start+len(entry)], f.bytes[start+len(entry):]
	key, err := f.current.index.RecordKey(stores.Entry{Key: entry, Value: value})
	f.candidate(key)
	f.via = append(f.via, entry)
	return len(f.keys), err
}

// lookUp takes candidates from spans that are whole keys.
func (f *feed) lookUp(ctx context.Context, r txn.Reader, want int) error {
	points := f.rest[:min(len(f.rest), want)]
	f.finish(len(points))
	for _, s := range points {
		f.candidate(s.lo)
	}
	x := f.current.index
	if x == nil || len(points) == 0 {
		return nil
	}
	for i := range f.keys {
		f.keys[i].Space = x.Space
		f.keys[i].Fresh = true
	}
	f.via = resized(f.via, len(points))
	err := r.Get(ctx, f.keys, f.onClaim)
	owners := f.via
	f.keys = f.keys[:0]
	f.via = f.via[:0]
	for i, key := range owners {
		if len(key) > 0 {
			f.candidate(key)
			f.via = append(f.via, points[i].lo)
		}
	}
	return err
}

// claimed notes which record holds the ith unique value.
func (f *feed) claimed(i int, e stores.Entry) error {
	start := len(f.bytes)
	f.bytes = append(f.bytes, e.Value...)
	f.via[i] = f.bytes[start:]
	return nil
}
