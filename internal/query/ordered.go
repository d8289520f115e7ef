package query

import (
	"bytes"
	"container/heap"
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/query/planner"
	"github.com/kvmap/kvmap/internal/query/span"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// A branch with MergedColumns has spans that are each in the query's order, as the orders of
// two shops are in an index on Shop+Created. Their entries are merged by their suffixes: the
// columns that follow the merged ones, and then the record key.

// findInOrder adds the next want candidates of such a branch. Only the last suffix, in resume,
// is kept between calls, since the caller may write and so outdate what was read ahead.
func (s *candidateSource) findInOrder(ctx context.Context, r txn.Reader, want int) error {
	m, err := s.openInOrder(ctx, r, want)
	if err != nil {
		return err
	}
	for len(m.streams) > 0 {
		top := m.streams[0]
		if len(s.keys) >= want && !s.branch.Repeats {
			return nil
		}
		if len(top.keys) == 0 {
			top.next.Limit = min(2*top.next.Limit, want)
			if err := s.readSuffixes(ctx, r, m.streams[:1]); err != nil {
				return err
			}
			m.fixTop()
			continue
		}
		// A record has one suffix under several elements of a list. Those stay in one chunk.
		if len(s.keys) >= want && !bytes.Equal(top.keys[0], s.resume) {
			return nil
		}
		s.addSuffix(top.prefix, top.keys[0])
		top.keys = top.keys[1:]
		// A stream that has run out of keys, but not ended, stays on top to be filled.
		if len(top.keys) > 0 || top.ended() {
			m.fixTop()
		}
	}
	s.finishSpans(len(s.remaining))
	return nil
}

// openInOrder returns a merger of the spans, from resume on.
func (s *candidateSource) openInOrder(ctx context.Context, r txn.Reader, want int) (*merger, error) {
	m := &merger{direction: 1}
	backwards := s.plan.ScansBackwards()
	if backwards {
		m.direction = -1
	}
	share := min(want, 2*want/max(len(s.remaining), 1)+2)
	for _, whole := range s.remaining {
		prefix, _ := s.branch.CutColumns(s.branch.MergedColumns, whole.Lo)
		for _, rest := range span.Intersect(span.Set{whole}, span.Set{spanAfterSuffix(s.branch, prefix, s.resume, backwards)}) {
			next := stores.Range{Space: s.branch.Space, Start: rest.Lo, End: rest.Hi, Reverse: backwards, Limit: share}
			m.streams = append(m.streams, &keyStream{prefix: prefix, next: next})
		}
	}
	if err := s.readSuffixes(ctx, r, m.streams); err != nil {
		return nil, err
	}
	m.streams = slices.DeleteFunc(m.streams, func(stream *keyStream) bool { return len(stream.keys) == 0 })
	heap.Init(m)
	return m, nil
}

// spanAfterSuffix returns the keys of the entries with a prefix that may follow a suffix.
func spanAfterSuffix(b *planner.Branch, prefix, suffix []byte, backwards bool) span.Span {
	if suffix == nil {
		return span.Span{}
	}
	key := entryKeyOf(b, slices.Concat(prefix, suffix))
	if backwards {
		return span.Span{Hi: tuple.After(key)}
	}
	return span.Span{Lo: key}
}

// entryKeyOf returns the key of the entry for some values that are followed by a record key.
func entryKeyOf(b *planner.Branch, valuesAndKey []byte) []byte {
	if values, _ := b.CutValues(valuesAndKey); b.Index.HasUniqueEntry(values) {
		return values
	}
	return valuesAndKey
}

// readSuffixes reads until each stream has a suffix that follows resume, or has ended.
func (s *candidateSource) readSuffixes(ctx context.Context, r txn.Reader, streams []*keyStream) error {
	var copies mem.Slab
	for len(streams) > 0 {
		ranges := make([]stores.Range, len(streams))
		for i, stream := range streams {
			ranges[i] = stream.next
		}
		scanned, err := r.Scan(ctx, ranges, func(i int, e stores.Entry) (more bool, err error) {
			stream := streams[i]
			suffix := e.Key[len(stream.prefix):]
			if len(e.Value) > 0 {
				suffix = slices.Concat(suffix, e.Value)
			}
			if order := bytes.Compare(suffix, s.resume); s.resume == nil || order != 0 && order < 0 == ranges[i].Reverse {
				stream.keys = append(stream.keys, copies.Clone(suffix))
			}
			return true, nil
		})
		if err != nil {
			return err
		}
		var empty []*keyStream
		for i, stream := range streams {
			stream.next.Resume = scanned[i].Resume
			if len(stream.keys) == 0 && !stream.ended() {
				stream.next.Limit = min(2*stream.next.Limit, BulkChunk)
				empty = append(empty, stream)
			}
		}
		streams = empty
	}
	return ctx.Err()
}

func (s *candidateSource) addSuffix(prefix, suffix []byte) {
	whole := slices.Concat(prefix, suffix)
	_, key := s.branch.CutValues(whole)
	s.addCandidate(key)
	s.entryKeys = append(s.entryKeys, entryKeyOf(s.branch, whole))
	s.resume = suffix
}
