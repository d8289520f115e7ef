package query

import (
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/query/planner"
	"github.com/kvmap/kvmap/internal/query/span"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// candidateSource reads a plan's branches, a part at a time, for the records that may
// be results. It is the half of a Cursor that does not depend on the type of the rows.
type candidateSource struct {
	sourceState
	sourceBuffers
}

// sourceState is what a source knows of one query.
type sourceState struct {
	plan *Plan
	// branch is the one being read, and branchIndex its place in the plan.
	branch      *planner.Branch
	branchIndex int
	// remaining is the branch's unread spans, in the order of reading. The first of
	// them has been read up to resume.
	remaining []span.Span
	resume    []byte
	// exhausted says that every candidate has been found.
	exhausted bool
	// merge is nil unless the plan's mode is merged.
	merge *merger

	// spansPerScan is how many spans to ask for at once. It follows the number that
	// the last scan finished, since what is read beyond those is wasted.
	spansPerScan int
	// extraLimit is how many more entries to ask for than are wanted. It grows while
	// scans find none, as where a transaction has deleted them.
	extraLimit int

	// The scan under way: its visitor, and how many entries it wants and has had.
	visit         scanVisitor
	want, visited int
	// stopScan is set by the visitor to end the scan early.
	stopScan bool
}

// scanVisitor takes a scanned entry, and returns how many items it has collected so far.
type scanVisitor func(key, value []byte) (collected int, err error)

// sourceBuffers is what a source keeps from one query to the next.
type sourceBuffers struct {
	// keys are the candidates that findKeys found. If an index led to them, and no
	// merge, entryKeys has the key of each one's entry.
	keys      []stores.Key
	entryKeys [][]byte
	// copies holds the bytes of both, since those of a store last only for a visit.
	copies []byte

	// ranges are those of the scan under way, and collected has the visitor's count
	// after the last entry of each.
	ranges    []stores.Range
	collected []int

	// These are methods of the source, bound once because binding allocates. An entry is
	// taken apart at once, since it is too large to pass on in registers.
	onScanned     func(int, stores.Entry) (bool, error)
	onIndexEntry  scanVisitor
	onUniqueEntry func(int, stores.Entry) error
}

// zeroed returns n zero values, in the memory of s if it has room.
func zeroed[T any](s []T, n int) []T { return append(s[:0], make([]T, n)...) }

func (s *candidateSource) start(p *Plan) {
	s.plan = p
	if s.onScanned == nil {
		s.onScanned = func(i int, e stores.Entry) (bool, error) { return s.visitScanned(i, e.Key, e.Value) }
		s.onIndexEntry = s.addIndexEntry
		s.onUniqueEntry = s.noteUniqueEntry
	}
}

// advanceBranch moves to the next branch, unless the present one has unread spans.
func (s *candidateSource) advanceBranch() {
	if len(s.remaining) > 0 {
		return
	}
	if s.branch != nil {
		s.branchIndex++
	}
	s.branch = &s.plan.Branches[s.branchIndex]
	s.remaining = s.branch.Spans
	s.spansPerScan = BulkChunk
	if s.plan.ScansBackwards() && len(s.remaining) > 1 {
		s.remaining = slices.Clone(s.remaining)
		slices.Reverse(s.remaining)
	}
}

// finishSpans marks the first n of the remaining spans as read.
func (s *candidateSource) finishSpans(n int) {
	s.remaining = s.remaining[n:]
	// A merged plan scans only its fallback, which covers all of its branches.
	lastBranch := s.branchIndex == len(s.plan.Branches)-1 || s.plan.Mode == planner.Merged
	s.exhausted = lastBranch && len(s.remaining) == 0
}

// scan visits about want more entries of the branch, from several spans in one request.
//
// It returns how many of the collected items the caller is to keep. The others come
// from spans after one that did not end, and a later scan will visit them again.
func (s *candidateSource) scan(ctx context.Context, r txn.Reader, want int, visit scanVisitor) (kept int, err error) {
	n := min(len(s.remaining), s.spansPerScan, max(want, minChunk))
	if n == 0 {
		s.finishSpans(0)
		return 0, ctx.Err()
	}
	s.setRanges(n, want+s.extraLimit)
	s.visit = visit
	s.want = want
	s.visited = 0
	s.stopScan = false
	scanned, err := scanBranch(ctx, r, s.branch, s.ranges, s.onScanned)
	if err != nil {
		return 0, err
	}

	finished := 0
	for i := range n {
		kept = max(kept, s.collected[i])
		s.resume = scanned[i].Resume
		if s.resume != nil {
			break
		}
		finished++
	}
	s.finishSpans(finished)
	s.spansPerScan = 2*finished + 1
	if s.visited == 0 && s.resume != nil {
		s.extraLimit = min(2*s.extraLimit+want, BulkChunk)
	} else {
		s.extraLimit = 0
	}
	return kept, nil
}

// setRanges prepares a scan of the next n spans, for up to limit entries of each.
func (s *candidateSource) setRanges(n, limit int) {
	s.ranges = zeroed(s.ranges, n)
	s.collected = zeroed(s.collected, n)
	reverse := s.plan.ScansBackwards()
	for i, next := range s.remaining[:n] {
		s.ranges[i] = stores.Range{Space: s.branch.Space, Start: next.Lo, End: next.Hi, Reverse: reverse, Limit: limit}
	}
	s.ranges[0].Resume = s.resume
}

func (s *candidateSource) visitScanned(i int, key, value []byte) (more bool, err error) {
	s.collected[i], err = s.visit(key, value)
	if err != nil {
		return false, err
	}
	s.visited++
	// A single range ends by its own Limit. Several share the number that is wanted.
	return !s.stopScan && (s.visited < s.want || len(s.ranges) == 1), nil
}

// findKeys sets keys to about want more candidates.
func (s *candidateSource) findKeys(ctx context.Context, r txn.Reader, want int) error {
	s.keys = s.keys[:0]
	s.entryKeys = s.entryKeys[:0]
	s.copies = s.copies[:0]
	if s.plan.Mode == planner.Merged {
		return s.findMerged(ctx, r, want)
	}
	if s.branch.Lookup {
		return s.lookUp(ctx, r, want)
	}
	if s.branch.MergedColumns > 0 {
		return s.findInOrder(ctx, r, want)
	}
	kept, err := s.scan(ctx, r, want, s.onIndexEntry)
	if err != nil {
		return err
	}
	s.keys = s.keys[:kept]
	s.entryKeys = s.entryKeys[:kept]
	return nil
}

func (s *candidateSource) addCandidate(key []byte) {
	s.keys = append(s.keys, stores.Key{Space: s.plan.Table.Entity.Name, Bytes: key})
}

// addIndexEntry is the scanVisitor that makes a candidate of each index entry.
func (s *candidateSource) addIndexEntry(entryKey, value []byte) (candidates int, err error) {
	start := len(s.copies)
	s.copies = append(s.copies, entryKey...)
	s.copies = append(s.copies, value...)
	both := s.copies[start:]
	entry := stores.Entry{Key: both[:len(entryKey)], Value: both[len(entryKey):]}
	key, err := s.branch.Index.RecordKey(entry)
	if err != nil {
		return 0, err
	}
	s.addCandidate(key)
	s.entryKeys = append(s.entryKeys, entry.Key)
	return len(s.keys), nil
}

// lookUp takes candidates from spans that are whole keys, of records or of a unique index.
func (s *candidateSource) lookUp(ctx context.Context, r txn.Reader, want int) error {
	points := s.remaining[:min(len(s.remaining), want)]
	s.finishSpans(len(points))
	if s.branch.Index != nil && len(points) > 0 {
		return s.lookUpUnique(ctx, r, points)
	}
	for _, point := range points {
		s.addCandidate(point.Lo)
	}
	return nil
}

// lookUpUnique gets entries of a unique index, and makes candidates of their records.
// To save allocations, the request borrows keys, and the answers borrow entryKeys.
func (s *candidateSource) lookUpUnique(ctx context.Context, r txn.Reader, points []span.Span) error {
	for _, point := range points {
		s.keys = append(s.keys, stores.Key{Space: s.branch.Space, Bytes: point.Lo, Fresh: true})
	}
	s.entryKeys = zeroed(s.entryKeys, len(points))
	if err := r.Get(ctx, s.keys, s.onUniqueEntry); err != nil {
		return err
	}
	recordKeys := s.entryKeys
	s.keys = s.keys[:0]
	s.entryKeys = s.entryKeys[:0]
	for i, key := range recordKeys {
		if len(key) > 0 {
			s.addCandidate(key)
			s.entryKeys = append(s.entryKeys, points[i].Lo)
		}
	}
	return nil
}

// noteUniqueEntry is the visit of lookUpUnique. The entry's value is a record key.
func (s *candidateSource) noteUniqueEntry(i int, e stores.Entry) error {
	start := len(s.copies)
	s.copies = append(s.copies, e.Value...)
	s.entryKeys[i] = s.copies[start:]
	return nil
}
