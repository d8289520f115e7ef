package query

import (
	"bytes"
	"container/heap"
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/query/planner"
	"github.com/kvmap/kvmap/internal/query/span"
	"github.com/kvmap/kvmap/internal/txn"
)

// merger puts the keys of several streams in order, without duplicates. Once it is
// ready, it is a heap of the streams by the first key of each.
type merger struct {
	streams []*keyStream
	// direction is 1, or -1 in reverse.
	direction int
	// last is the last key that was dealt with. Only keys after it are candidates.
	last []byte
	// pending are the streams that need more reading before the merger is ready.
	pending []*keyStream
	ready   bool
	// share is how many entries to read of each stream, when all are read. refills counts
	// the reads of single streams.
	share, refills int
}

const (
	// smallestShare is the fewest entries to ask of a stream.
	smallestShare = 8
	// refillsInTurn is how many streams are refilled one by one, before all are in one request.
	refillsInTurn = 16
)

// newMerger returns the merger for a cursor that wants some keys at a time.
func newMerger(p *Plan, want int) *merger {
	m := &merger{direction: 1, last: p.AfterKey}
	if p.Reverse {
		m.direction = -1
	}
	spans := 0
	for _, b := range p.Branches {
		spans += len(b.Spans)
	}
	// Any one stream may hold all the wanted keys, but many streams share a budget.
	const budget = 8 * BulkChunk
	share := max(budget/max(spans, 1), smallestShare)
	m.share = min(want, share)
	m.streams = keyStreams(p, m.share)
	m.pending = slices.Clone(m.streams)
	return m
}

func (m *merger) compare(a, b []byte) int { return m.direction * bytes.Compare(a, b) }

func (m *merger) Len() int      { return len(m.streams) }
func (m *merger) Swap(i, j int) { m.streams[i], m.streams[j] = m.streams[j], m.streams[i] }
func (m *merger) Push(any)      { panic("query: streams are only removed") }
func (m *merger) Less(i, j int) bool {
	return m.compare(m.streams[i].keys[0], m.streams[j].keys[0]) < 0
}

func (m *merger) Pop() any {
	m.streams = m.streams[:len(m.streams)-1]
	return nil
}

// buildHeap makes the merger ready, once no stream is pending.
func (m *merger) buildHeap() {
	m.streams = slices.DeleteFunc(m.streams, func(s *keyStream) bool { return len(s.keys) == 0 })
	for _, s := range m.streams {
		if !s.inKeyOrder {
			slices.SortFunc(s.keys, m.compare)
		}
	}
	heap.Init(m)
	m.ready = true
}

// fixTop restores the heap after a change to its first stream, which it drops if
// that has no keys.
func (m *merger) fixTop() {
	if len(m.streams[0].keys) == 0 {
		heap.Pop(m)
	} else {
		heap.Fix(m, 0)
	}
}

// entriesPerRecord is how many index entries cost about as much as one scanned record,
// with a margin for the records that an index then saves.
const entriesPerRecord = 16

// mergeIsPending reports whether the source is scanning records in place of a merge.
func (s *candidateSource) mergeIsPending() bool { return s.merge != nil && !s.merge.ready }

// prepareMerge reads the streams, and reports whether they are ready to be merged.
//
// A stream that is not in key order has to be read whole, however few results are
// wanted, and each of a long list of values has to be read once.
// With a limit, a plain scan of the records may find those sooner. So the two
// alternate: this reads a share of the streams, and if that was not all, the caller
// scans want records and calls again. The cheaper one ends first, and paging through
// a wide range costs no more than one scan.
func (s *candidateSource) prepareMerge(ctx context.Context, r txn.Reader, want int, limited bool) (ready bool, err error) {
	if s.merge == nil {
		s.merge = newMerger(s.plan, want)
	}
	m := s.merge
	if m.ready {
		return true, nil
	}
	turn := m.pending
	if limited {
		budget := max(entriesPerRecord*want, 4*StreamChunk)
		turn = turn[:min(len(turn), budget/smallestShare)]
		for _, stream := range turn {
			if !stream.inKeyOrder {
				stream.next.Limit = budget / min(len(turn), entriesPerRecord)
			}
		}
	}
	if err := fillStreams(ctx, r, turn); err != nil {
		return false, err
	}
	unfinished := slices.DeleteFunc(turn, func(stream *keyStream) bool { return stream.inKeyOrder || stream.ended() })
	m.pending = append(unfinished, m.pending[len(turn):]...)
	if len(m.pending) > 0 {
		s.fallBackToRecords()
		return false, nil
	}
	if s.resume != nil {
		m.last = s.resume // the scan of records has come this far
	}
	m.buildHeap()
	return true, nil
}

// fallBackToRecords points the source at all the records, in key order, unless it
// is scanning them already.
func (s *candidateSource) fallBackToRecords() {
	if s.branch != nil {
		return
	}
	s.branch = &planner.Branch{AccessPath: s.plan.Table.Primary()}
	s.remaining = span.Everything
	s.spansPerScan = 1
	s.resume = s.plan.AfterKey
}

// streamsToRefill returns the first stream, which has run out of keys. Where many do so, it
// now and then adds the others that are low, so that each does not cost a request of its own.
func (m *merger) streamsToRefill(want int) []*keyStream {
	top := m.streams[0]
	top.next.Limit = max(top.next.Limit, want)
	m.refills++
	if len(m.streams) <= refillsInTurn || m.refills%refillsInTurn != 0 || m.share >= want {
		return m.streams[:1]
	}
	m.share = min(2*m.share, want)
	low := []*keyStream{top}
	for _, s := range m.streams[1:] {
		if !s.ended() && len(s.keys) < m.share {
			s.next.Limit = m.share
			low = append(low, s)
		}
	}
	return low
}

// findMerged adds up to want candidates from a merger that is ready.
func (s *candidateSource) findMerged(ctx context.Context, r txn.Reader, want int) error {
	m := s.merge
	for len(m.streams) > 0 {
		top := m.streams[0]
		if len(top.keys) == 0 {
			if len(s.keys) == want {
				return nil // the rest of the stream may never be needed
			}
			if err := fillStreams(ctx, r, m.streamsToRefill(want)); err != nil {
				return err
			}
			m.fixTop()
			continue
		}
		if key := top.keys[0]; m.last == nil || m.compare(key, m.last) > 0 {
			if len(s.keys) == want {
				return nil
			}
			s.addCandidate(key)
			m.last = key
		}
		top.keys = top.keys[1:]
		// A stream that has run out of keys, but not ended, stays on top to be filled.
		if len(top.keys) > 0 || top.ended() {
			m.fixTop()
		}
	}
	s.exhausted = true
	return nil
}
