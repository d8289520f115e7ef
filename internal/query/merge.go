package query

import (
	"bytes"
	"container/heap"
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// merger is a heap of streams of record keys, by the next key of each.
type merger struct {
	streams []*stream
	sign    int // -1 in reverse
	last    []byte
	// unread are the streams to be read before the merge is ready.
	unread []*stream
	ready  bool
}

// stream is the record keys in one span of a branch. A span that fixes every
// column has them in order, and is read as they are needed. Any other is read
// whole, and sorted.
type stream struct {
	*branch
	rng     stores.Range
	inOrder bool
	keys    [][]byte
}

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

func (m *merger) compare(a, b []byte) int { return m.sign * bytes.Compare(a, b) }

// streams returns one for each span, that reads up to limit entries at a time.
func (p *Plan) streams(limit int) (streams []*stream) {
	for i := range p.branches {
		b := &p.branches[i]
		for _, s := range b.spans {
			st := &stream{branch: b, rng: stores.Range{Space: b.space, Start: s.lo, End: s.hi, Reverse: p.reverse}}
			st.inOrder = b.index == nil || b.fixed == len(b.columns) && !b.index.Claims(s.lo)
			if st.inOrder {
				st.rng.Limit = limit
				st.rng.Resume = p.resumeIn(b, s)
			}
			streams = append(streams, st)
		}
	}
	return streams
}

// resumeIn returns where a page starts in a span that is in key order.
func (p *Plan) resumeIn(b *branch, s span) []byte {
	resume := p.afterKey
	if resume != nil && b.index != nil {
		resume = slices.Concat(s.lo, resume)
	}
	if !stores.Within(resume, s.lo, s.hi) {
		return nil
	}
	return resume
}

// read adds the next keys to each stream, in one scan.
func read(ctx context.Context, r txn.Reader, streams []*stream) error {
	if len(streams) == 0 {
		return ctx.Err()
	}
	ranges := make([]stores.Range, len(streams))
	for i, s := range streams {
		ranges[i] = s.rng
	}
	var held mem.Slab
	scanned, err := r.Scan(ctx, ranges, func(i int, e stores.Entry) (more bool, err error) {
		s := streams[i]
		key := e.Key
		if s.index != nil {
			key, err = s.index.RecordKey(e)
		}
		s.keys = append(s.keys, held.Clone(key))
		return true, err
	})
	for i := range scanned {
		streams[i].rng.Resume = scanned[i].Resume
	}
	return err
}

// fill reads until each stream has a key or has ended.
func fill(ctx context.Context, r txn.Reader, streams []*stream) error {
	for {
		if err := read(ctx, r, streams); err != nil {
			return err
		}
		streams = slices.DeleteFunc(slices.Clone(streams), func(s *stream) bool { return len(s.keys) > 0 || s.rng.Resume == nil })
		if len(streams) == 0 {
			return nil
		}
		for _, s := range streams { // a transaction may have deleted any number more
			s.rng.Limit = min(2*s.rng.Limit, sortable*BulkChunk)
		}
	}
}

// sortable is how many index entries cost about as much as one scanned record,
// with a margin for the records that an index then saves.
const sortable = 16

// startMerge reads until the streams can be merged, and reports whether they can.
//
// Streams that are out of key order must first be read whole, however few results
// are wanted. So with a limit it reads only a share of them, and the caller scans
// want records in key order before it tries again. Whichever way is shorter ends
// first, and paging through a wide range costs no more than one scan.
func (f *feed) startMerge(ctx context.Context, r txn.Reader, want int, limited bool) (ready bool, err error) {
	if f.merge == nil {
		f.merge = f.plan.newMerger(want)
	}
	m := f.merge
	if m.ready {
		return true, nil
	}
	for _, s := range m.unread {
		if !s.inOrder && limited {
			s.rng.Limit = max(sortable*want, 4*StreamChunk) / min(len(m.unread), sortable)
		}
	}
	if err := fill(ctx, r, m.unread); err != nil {
		return false, err
	}
	m.unread = slices.DeleteFunc(m.unread, func(s *stream) bool { return s.inOrder || s.rng.Resume == nil })
	if len(m.unread) > 0 {
		f.scanInstead()
		return false, nil
	}
	if f.resume != nil {
		m.last = f.resume
	}
	m.streams = slices.DeleteFunc(m.streams, func(s *stream) bool { return len(s.keys) == 0 })
	for _, s := range m.streams {
		if !s.inOrder {
			slices.SortFunc(s.keys, m.compare)
		}
	}
	heap.Init(m)
	m.ready = true
	return true, nil
}

func (p *Plan) newMerger(want int) *merger {
	m := &merger{sign: 1, last: p.afterKey}
	if p.reverse {
		m.sign = -1
	}
	count := 0
	for _, b := range p.branches {
		count += len(b.spans)
	}
	m.streams = p.streams(min(want, max(8*BulkChunk/max(count, 1), 8)))
	m.unread = slices.Clone(m.streams)
	return m
}

// scanInstead points the feed at the records, in key order.
func (f *feed) scanInstead() {
	if f.current == nil {
		f.current = &branch{way: f.plan.table.ways[0]}
		f.rest = everything
		f.window = 1
		f.resume = f.plan.afterKey
	}
}

// findMerged takes the next candidates in key order, each once.
func (f *feed) findMerged(ctx context.Context, r txn.Reader, want int) error {
	for m := f.merge; len(m.streams) > 0; {
		s := m.streams[0]
		if len(s.keys) == 0 {
			if len(f.keys) == want {
				return nil // the stream may never be needed
			}
			s.rng.Limit = max(s.rng.Limit, want)
			if err := fill(ctx, r, m.streams[:1]); err != nil {
				return err
			}
			m.settle()
			continue
		}
		if key := s.keys[0]; m.last == nil || m.compare(key, m.last) > 0 {
			if len(f.keys) == want {
				return nil
			}
			f.candidate(key)
			m.last = key
		}
		s.keys = s.keys[1:]
		if len(s.keys) > 0 || s.rng.Resume == nil {
			m.settle()
		}
	}
	f.exhausted = true
	return nil
}

// settle puts the first stream in its place, or drops it if it has no keys.
func (m *merger) settle() {
	if len(m.streams[0].keys) == 0 {
		heap.Pop(m)
	} else {
		heap.Fix(m, 0)
	}
}

// Candidates returns, for each plan, the keys of records that include its
// results, from one scan for them all. The plans have no offset.
func Candidates(ctx context.Context, r txn.Reader, plans []*Plan) ([][][]byte, error) {
	var all []*stream
	ends := make([]int, len(plans))
	for i, p := range plans {
		streams := p.streams(0)
		if p.spec.Limited && p.mode == streamed && p.exact() && len(streams) == 1 {
			streams[0].rng.Limit = p.spec.Limit
		}
		all = append(all, streams...)
		ends[i] = len(all)
	}
	for short := all; len(short) > 0; {
		if err := read(ctx, r, short); err != nil {
			return nil, err
		}
		short = slices.DeleteFunc(slices.Clone(short), func(s *stream) bool { return s.rng.Resume == nil || len(s.keys) >= s.rng.Limit })
	}
	keys := make([][][]byte, len(plans))
	start := 0
	for i, end := range ends {
		for _, s := range all[start:end] {
			keys[i] = append(keys[i], s.keys...)
		}
		start = end
	}
	return keys, nil
}

// Rank reports whether a candidate passes the plan's tests, and returns bytes
// that sort it among the results.
func (p *Plan) Rank(key, document []byte) (sortKey []byte, matches bool, err error) {
	var m matcher
	matches, err = m.all(p.tests, document)
	if !matches {
		return nil, false, err
	}
	position, err := p.appendPosition(m.scratch[:0], key, document)
	if err != nil {
		return nil, false, err
	}
	return p.appendSortKey(make([]byte, 0, len(position)+len(p.order)+1), position), true, nil
}
