package query

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/tuple"
)

// A position is where a record stands in a query's order: the tuple of its
// values for the order's fields, and then its key.

func (p *Plan) appendPosition(dst, key, document []byte) (_ []byte, err error) {
	for _, f := range p.order {
		if dst, err = f.AppendTuple(dst, document); err != nil {
			return nil, err
		}
	}
	return append(dst, key...), nil
}

// KeyAt returns the record key in a position that a Cursor gave.
func (p *Plan) KeyAt(position []byte) []byte {
	for _, f := range p.order {
		position, _ = tuple.Skip(position, len(f.leaves))
	}
	return position
}

// appendSortKey appends bytes that sort as the position does in the query.
func (p *Plan) appendSortKey(dst, position []byte) []byte {
	for _, f := range p.order {
		rest, _ := tuple.Skip(position, len(f.leaves))
		dst = appendDirected(dst, position[:len(position)-len(rest)], f.descends)
		position = rest
	}
	return appendDirected(dst, position, p.reverse)
}

// appendDirected ends the value with a zero, so that no value is the start of
// another and inverting the bytes inverts the order.
func appendDirected(dst, value []byte, descends bool) []byte {
	start := len(dst)
	dst = append(append(dst, value...), 0)
	for i := start; descends && i < len(dst); i++ {
		dst[i] = ^dst[i]
	}
	return dst
}

const sealSize = 8

// seal ties a position to the query's entity and order, and to some tests. It
// catches damage and mix-ups. It is no secret, and need not be: a position can
// only narrow a query.
func (p *Plan) seal(position []byte, tests []test) []byte {
	h := sha256.New()
	fmt.Fprintf(h, "%q %x", p.table.entity.Name, position)
	for _, f := range p.order {
		fmt.Fprintf(h, " %q %t", f.Name, f.descends)
	}
	describe(h, tests)
	return h.Sum(nil)[:sealSize]
}

// sealed reports whether a cursor's bytes are for the query's entity and order.
// Those of the first release are tied to their conditions too.
func (p *Plan) sealed(raw []byte) bool {
	if len(raw) <= sealSize {
		return false
	}
	seal := raw[:sealSize]
	position := raw[sealSize:]
	return bytes.Equal(seal, p.seal(position, nil)) || bytes.Equal(seal, p.seal(position, p.tests))
}

func describe(w io.Writer, tests []test) {
	for _, t := range tests {
		fmt.Fprintf(w, " %s(", t.op)
		if t.path != nil {
			fmt.Fprintf(w, "%q %t", t.path.Name, t.path.Many)
		}
		for _, s := range t.spans {
			fmt.Fprintf(w, " %x-%x", s.lo, s.hi)
		}
		describe(w, t.inner)
		fmt.Fprint(w, ")")
	}
}

var cursorEncoding = base64.RawURLEncoding.Strict()

// PageCursor returns the text that stands for a position, under any conditions.
func (p *Plan) PageCursor(position []byte) string {
	return cursorEncoding.EncodeToString(append(p.seal(position, nil), position...))
}

// StartAfter narrows the plan to what follows a PageCursor.
func (p *Plan) StartAfter(cursor string) error {
	raw, err := cursorEncoding.DecodeString(cursor)
	var values map[string][]byte
	if err == nil && p.sealed(raw) {
		values = p.leafValues(raw[sealSize:])
	}
	if values == nil {
		return errs.InRecord(p.table.entity.Name, nil, invalid("the cursor is damaged, or belongs to a different query: one with another entity or OrderBy"))
	}
	p.after, p.afterKey = p.appendSortKey(nil, raw[sealSize:]), p.KeyAt(raw[sealSize:])
	if b := &p.branches[0]; p.mode == streamed && !b.lookup && len(b.spans) > 0 && b.agreesWith(values) {
		b.spans = intersect(b.spans, spans{p.remainder(b, values)})
	}
	return nil
}

// leafValues splits a position by leaf. It returns nil for a malformed one.
func (p *Plan) leafValues(position []byte) map[string][]byte {
	values := map[string][]byte{}
	for _, f := range append(slices.Clip(p.order), sortField{column: p.table.key()}) {
		for _, leaf := range f.leaves {
			rest, err := tuple.Skip(position, 1)
			if err != nil {
				return nil
			}
			values[leaf] = position[:len(position)-len(rest)]
			position = rest
		}
	}
	if len(position) > 0 {
		return nil
	}
	return values
}

// agreesWith reports whether a position has the values that the branch holds
// constant. One from a query with other conditions may not, and then its other
// values do not say where the branch goes on.
func (b *branch) agreesWith(values map[string][]byte) bool {
	constants := b.spans[0].lo
	for i, c := range b.columns[:b.fixed] {
		for _, leaf := range c.leaves {
			rest, _ := tuple.Skip(constants, 1)
			constant := constants[:len(constants)-len(rest)]
			constants = rest
			if b.constant&(1<<i) != 0 && values[leaf] != nil && !bytes.Equal(values[leaf], constant) {
				return false
			}
		}
	}
	return true
}

// remainder returns the keys of a branch in order that can follow a position.
func (p *Plan) remainder(b *branch, values map[string][]byte) span {
	var seek []byte
	constants := b.spans[0].lo
	for i, c := range b.columns {
		rest, _ := tuple.Skip(constants, len(c.leaves))
		if b.constant&(1<<i) != 0 {
			seek = append(seek, constants[:len(constants)-len(rest)]...)
		}
		constants = rest
		for j := 0; j < len(c.leaves) && b.constant&(1<<i) == 0; j++ {
			if values[c.leaves[j]] == nil { // past the key, which has decided the order
				return p.from(seek, true)
			}
			seek = append(seek, values[c.leaves[j]]...)
		}
	}
	switch {
	case b.index == nil:
		return p.from(seek, false)
	case b.index.Claims(seek): // the values may have passed to another record
		return p.from(seek, true)
	}
	return p.from(append(seek, p.afterKey...), false)
}

// from returns the keys past those that begin with seek, or from them on.
func (p *Plan) from(seek []byte, inclusive bool) span {
	if inclusive == p.reverse {
		seek = tuple.After(seek)
	}
	if p.reverse {
		return span{hi: seek}
	}
	return span{lo: seek}
}
