package query

import (
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/query/planner"
	"github.com/kvmap/kvmap/internal/query/span"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// keyStream is the record keys in one span of a branch.
type keyStream struct {
	branch *planner.Branch
	// next is the request that reads on. Its Resume is nil once the span has ended.
	next stores.Range
	// inKeyOrder says that the span has its record keys in order, as one value of an
	// index does. Then they are read as they are needed. Otherwise a merge has to
	// read them all, and sort them.
	inKeyOrder bool
	// keys have been read and not yet used.
	keys [][]byte
	// prefix is the merged columns of the span, where keys holds the suffixes that follow them.
	prefix []byte
}

// ended reports whether a stream that has been read has nothing more in the store.
func (s *keyStream) ended() bool { return s.next.Resume == nil }

// keyStreams returns a stream for each span. Those in key order read up to limit
// entries at a time, and the others have no limit.
func keyStreams(p *Plan, limit int) []*keyStream {
	var streams []*keyStream
	for i := range p.Branches {
		b := &p.Branches[i]
		for _, s := range b.Spans {
			stream := &keyStream{
				branch:     b,
				next:       stores.Range{Space: b.Space, Start: s.Lo, End: s.Hi, Reverse: p.Reverse},
				inKeyOrder: b.Index == nil || b.AllColumnsArePoints() && !b.Index.HasUniqueEntry(s.Lo),
			}
			if stream.inKeyOrder {
				stream.next.Limit = limit
				stream.next.Resume = pageStartIn(p, b, s)
			}
			streams = append(streams, stream)
		}
	}
	return streams
}

// pageStartIn returns the key after which a page starts in a span that is in key
// order, or nil to read the span from its beginning.
func pageStartIn(p *Plan, b *planner.Branch, s span.Span) []byte {
	resume := p.AfterKey
	if resume != nil && b.Index != nil {
		values, _ := b.CutValues(s.Lo)
		resume = slices.Concat(values, resume)
	}
	if !stores.Within(resume, s.Lo, s.Hi) {
		return nil
	}
	return resume
}

// readStreams adds the next keys to each stream. All but the intersections share one scan.
func readStreams(ctx context.Context, r txn.Reader, streams []*keyStream) error {
	plain := make([]*keyStream, 0, len(streams))
	for i, s := range streams {
		if s.branch.Intersection == nil {
			plain = append(plain, s)
		} else if err := scanStreams(ctx, r, streams[i:i+1]); err != nil {
			return err
		}
	}
	return scanStreams(ctx, r, plain)
}

// scanStreams reads one intersection, or any number of other streams.
func scanStreams(ctx context.Context, r txn.Reader, streams []*keyStream) error {
	if len(streams) == 0 {
		return ctx.Err()
	}
	ranges := make([]stores.Range, len(streams))
	for i, s := range streams {
		ranges[i] = s.next
	}
	var copies mem.Slab
	scanned, err := scanBranch(ctx, r, streams[0].branch, ranges, func(i int, e stores.Entry) (more bool, err error) {
		s := streams[i]
		key := e.Key
		if x := s.branch.Index; x != nil {
			key, err = x.RecordKey(e)
			if err != nil {
				return false, err
			}
		}
		s.keys = append(s.keys, copies.Clone(key))
		return true, nil
	})
	if err != nil {
		return err
	}
	for i, s := range streams {
		s.next.Resume = scanned[i].Resume
	}
	return nil
}

// fillStreams reads until each stream has a key or has ended. One read may not be
// enough in a transaction, which hides the entries that it has deleted.
func fillStreams(ctx context.Context, r txn.Reader, streams []*keyStream) error {
	for {
		if err := readStreams(ctx, r, streams); err != nil {
			return err
		}
		streams = slices.DeleteFunc(slices.Clone(streams), func(s *keyStream) bool { return len(s.keys) > 0 || s.ended() })
		if len(streams) == 0 {
			return nil
		}
		for _, s := range streams {
			s.next.Limit = min(2*s.next.Limit, entriesPerRecord*BulkChunk)
		}
	}
}
