package query

import (
	"github.com/kvmap/kvmap/internal/format/tuple"
)

// A position says where a record stands in a query's order. It is the tuple of the
// record's values for the sort fields, and then its key. A sort key is a position
// with the bytes of the descending fields inverted, so that bytes.Compare orders it.

func (p *Plan) appendPosition(dst, key, document []byte) (_ []byte, err error) {
	for _, f := range p.order {
		dst, err = f.AppendTuple(dst, document)
		if err != nil {
			return nil, err
		}
	}
	return append(dst, key...), nil
}

// KeyAt returns the record key in a position that a Cursor gave.
func (p *Plan) KeyAt(position []byte) []byte {
	for _, f := range p.order {
		_, position = cutTuple(position, len(f.scalars))
	}
	return position
}

// appendSortKey appends the sort key of a position.
func (p *Plan) appendSortKey(dst, position []byte) []byte {
	for _, f := range p.order {
		value, rest := cutTuple(position, len(f.scalars))
		dst = appendSortable(dst, value, f.descending)
		position = rest
	}
	return appendSortable(dst, position, p.reverse)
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
