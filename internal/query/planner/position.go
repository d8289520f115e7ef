package planner

import (
	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/internal/query/cond"
)

// A position says where a record stands in a query's order. It is the tuple of the
// record's values for the sort fields, and then its key. A sort key is a position
// with the bytes of the descending fields inverted, so that bytes.Compare orders it.

// AppendPosition appends the position of a record.
func (p *Plan) AppendPosition(dst, key, document []byte) (_ []byte, err error) {
	for _, f := range p.Order {
		dst, err = f.AppendTuple(dst, document)
		if err != nil {
			return nil, err
		}
	}
	return append(dst, key...), nil
}

// KeyAt returns the record key in a position that a Cursor gave.
func (p *Plan) KeyAt(position []byte) []byte {
	for _, f := range p.Order {
		_, position = cutTuple(position, len(f.Scalars))
	}
	return position
}

// AppendSortKey appends the sort key of a position.
func (p *Plan) AppendSortKey(dst, position []byte) []byte {
	for _, f := range p.Order {
		value, rest := cutTuple(position, len(f.Scalars))
		dst = appendSortable(dst, value, f.descending)
		position = rest
	}
	return appendSortable(dst, position, p.Reverse)
}

// appendSortable ends the value with a zero, so that no value is the start of
// another and inverting the bytes inverts the order.
func appendSortable(dst, value []byte, descending bool) []byte {
	start := len(dst)
	dst = append(dst, value...)
	dst = append(dst, 0)
	if descending {
		for i := start; i < len(dst); i++ {
			dst[i] = ^dst[i]
		}
	}
	return dst
}

// cutTuple splits a tuple after its first n elements. If it has fewer, rest is nil.
func cutTuple(t []byte, n int) (head, rest []byte) {
	rest, _ = tuple.Skip(t, n)
	return t[:len(t)-len(rest)], rest
}

// MatchAndSortKey reports whether a candidate satisfies the plan's conditions, and if so returns
// bytes that sort it among the results.
func (p *Plan) MatchAndSortKey(key, document []byte) (sortKey []byte, matches bool, err error) {
	var m cond.Matcher
	matches, err = m.MatchesAll(p.Predicates, document)
	if err != nil || !matches {
		return nil, false, err
	}
	position, err := p.AppendPosition(nil, key, document)
	if err != nil {
		return nil, false, err
	}
	sortKey = make([]byte, 0, len(position)+len(p.Order)+1)
	return p.AppendSortKey(sortKey, position), true, nil
}
