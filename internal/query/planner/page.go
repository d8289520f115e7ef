package planner

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/internal/query/cond"
	"github.com/kvmap/kvmap/internal/query/span"
)

// A page cursor is a checksum and a position, in base64. For an encrypted entity the two are
// encrypted. Users keep page cursors, so neither that layout nor the input of the checksum may change.

const checksumSize = 8

var pageCursorEncoding = base64.RawURLEncoding.Strict()

// PageCursor returns the text that stands for a position. It is valid for any query
// with the same entity and order, whatever its conditions.
func (p *Plan) PageCursor(position []byte) string {
	raw := append(p.checksum(position, nil), position...)
	if p.Table.Cipher != nil {
		raw = p.Table.Cipher.SealCursor(nil, raw)
	}
	return pageCursorEncoding.EncodeToString(raw)
}

// StartAfter narrows the plan to the results that follow a PageCursor.
func (p *Plan) StartAfter(cursor string) error {
	position, values := p.parsePageCursor(cursor)
	if values == nil {
		return errs.InRecord(p.Table.Entity.Name, nil,
			errs.New(errs.ErrInvalid, "the cursor is damaged, or belongs to a different query: one with another entity or OrderBy"))
	}
	p.seek(position, values)
	return nil
}

// seek narrows the plan to the results that follow a position, which has the given values.
func (p *Plan) seek(position []byte, values scalarValues) {
	p.after = position
	p.AfterSortKey = p.AppendSortKey(nil, position)
	p.AfterKey = p.KeyAt(position)

	// Every record is compared with AfterSortKey. A scan that gives the order can
	// also seek past the earlier ones, and so not read them at all.
	b := &p.Branches[0]
	if p.Mode != Streamed && !p.SortsOnlyTies() || b.Lookup || len(b.Spans) == 0 || !b.constantsMatch(values) {
		return
	}
	if b.MergedColumns == 0 {
		b.Spans = span.Intersect(b.Spans, span.Set{p.spanAfter(b, b.Spans[0].Lo, values)})
		return
	}
	var rest span.Set
	for _, s := range b.Spans {
		rest = append(rest, span.Intersect(span.Set{s}, span.Set{p.spanAfter(b, s.Lo, values)})...)
	}
	b.Spans = rest
}

// parsePageCursor returns a cursor's position, both whole and split into scalars.
// The values are nil if the cursor is not valid for this query.
func (p *Plan) parsePageCursor(cursor string) (position []byte, values scalarValues) {
	raw, err := pageCursorEncoding.DecodeString(cursor)
	if err == nil && p.Table.Cipher != nil {
		raw, err = p.Table.Cipher.OpenCursor(nil, raw)
	}
	if err != nil || len(raw) <= checksumSize {
		return nil, nil
	}
	sum := raw[:checksumSize]
	position = raw[checksumSize:]
	// The checksum of a cursor from the first release covers its conditions too.
	if !bytes.Equal(sum, p.checksum(position, nil)) && !bytes.Equal(sum, p.checksum(position, p.written)) {
		return nil, nil
	}
	return position, p.splitPosition(position)
}

// checksum ties a position to the query's entity and order, and to some predicates.
// It catches damage and mix-ups. Anyone can compute it, which is harmless: a position
// can only narrow a query.
func (p *Plan) checksum(position []byte, predicates []cond.Predicate) []byte {
	h := sha256.New()
	fmt.Fprintf(h, "%q %x", p.Table.Entity.Name, position)
	for _, f := range p.Order {
		fmt.Fprintf(h, " %q %t", f.Name, f.descending)
	}
	writePredicates(h, predicates)
	return h.Sum(nil)[:checksumSize]
}

func writePredicates(w io.Writer, predicates []cond.Predicate) {
	for _, pr := range predicates {
		fmt.Fprintf(w, " %s(", pr.Op)
		if pr.Path != nil {
			fmt.Fprintf(w, "%q %t", pr.Path.Name, pr.Path.Many)
		}
		for _, s := range pr.Spans {
			fmt.Fprintf(w, " %x-%x", s.Lo, s.Hi)
		}
		writePredicates(w, pr.Operands)
		fmt.Fprint(w, ")")
	}
}

// scalarValues has the tuple elements of a position, by the names in column.scalars.
type scalarValues map[string][]byte

// of returns a column's tuple, as far as the position has its scalars, and whether that is all.
func (values scalarValues) of(c cond.Column) (value []byte, whole bool) {
	for _, scalar := range c.Scalars {
		if values[scalar] == nil {
			return value, false
		}
		value = append(value, values[scalar]...)
	}
	return value, true
}

// splitPosition returns nil for a malformed position.
func (p *Plan) splitPosition(position []byte) scalarValues {
	values := scalarValues{}
	for i := range len(p.Order) + 1 {
		for _, scalar := range p.sortFieldAt(i).Scalars {
			rest, err := tuple.Skip(position, 1)
			if err != nil {
				return nil
			}
			values[scalar] = position[:len(position)-len(rest)]
			position = rest
		}
	}
	if len(position) > 0 {
		return nil
	}
	return values
}

// constantsMatch reports whether a position has the values of the branch's constant
// columns. One from a query with other conditions may not, and then its other values
// do not say where in the branch to go on.
func (b *Branch) constantsMatch(values scalarValues) bool {
	points := b.Spans[0].Lo
	for i, c := range b.columns[:b.pointColumns] {
		column, later := b.cutColumn(i, points)
		points = later
		if b.hashed(i) {
			if b.isConstant(i) && !b.hashMatches(i, column, values) {
				return false
			}
			continue
		}
		for _, scalar := range c.Scalars {
			point, rest := cutTuple(column, 1)
			column = rest
			if b.isConstant(i) && values[scalar] != nil && !bytes.Equal(values[scalar], point) {
				return false
			}
		}
	}
	return true
}

// hashMatches reports whether a position has the value behind a column's hash, or no part of that column.
func (b *Branch) hashMatches(column int, hash []byte, values scalarValues) bool {
	c := b.columns[column]
	if value, whole := values.of(c); whole && len(value) > 0 {
		return bytes.Equal(hash, b.Index.AppendHash(nil, column, value))
	}
	return !slices.ContainsFunc(c.Scalars, func(scalar string) bool { return values[scalar] != nil })
}

// spanAfter returns the keys that can follow a position, in a branch that gives the
// query's order. It rebuilds the key that the position's record has in the branch, with
// the constant and merged columns that points begins with.
func (p *Plan) spanAfter(b *Branch, points []byte, values scalarValues) span.Span {
	var seek []byte
	for i, c := range b.columns {
		_, rest := b.cutColumn(i, points)
		point := points[:len(points)-len(rest)]
		points = rest
		if b.isConstant(i) || i < b.MergedColumns {
			seek = append(seek, point...)
			continue
		}
		if b.hashed(i) {
			return p.spanFrom(seek) // the columns so far include the record key
		}
		value, whole := values.of(c)
		if !b.inverted(i) {
			seek = append(seek, value...)
		} else if whole {
			seek = tuple.AppendDescending(seek, value)
		}
		if !whole {
			// The columns so far include the record key, so the position ends here.
			return p.spanFrom(seek)
		}
		if i+1 == b.orderedColumns {
			return p.spanFrom(seek) // ties with the position may lie on either side of it
		}
	}
	switch {
	case b.Index == nil:
		return p.spanPast(seek)
	case b.Index.HasUniqueEntry(seek): // another record may have these unique values by now
		return p.spanFrom(seek)
	}
	return p.spanPast(append(seek, p.AfterKey...))
}

// spanFrom returns the keys that begin with prefix, and all that the scan reaches later.
func (p *Plan) spanFrom(prefix []byte) span.Span {
	if p.ScansBackwards() {
		return span.Span{Hi: tuple.After(prefix)}
	}
	return span.Span{Lo: prefix}
}

// spanPast is spanFrom without the keys that begin with prefix.
func (p *Plan) spanPast(prefix []byte) span.Span {
	if p.Reverse {
		return span.Span{Hi: prefix}
	}
	return span.Span{Lo: tuple.After(prefix)}
}
