package query

import (
	"bytes"
	"math"
	"reflect"
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/format/tuple"
)

// maxNesting bounds how deep And, Or and Not may go.
const maxNesting = 1000

// test is a bound condition. A leaf, whose op is In, holds if a value of its
// path is in its spans. Tests on one field are folded into one leaf.
type test struct {
	op    Op
	path  *doc.Path
	spans spans
	inner []test
}

func (t *test) isLeafOn(p *doc.Path) bool {
	return t.op == In && t.path.Many == p.Many && t.path.Name == p.Name
}

// bindAll appends the tests that hold together when all the conditions do.
func (p *Plan) bindAll(all []test, conds []Cond, depth int) ([]test, error) {
	for _, c := range conds {
		bound, err := p.bind(c, depth)
		if err != nil {
			return nil, err
		}
		all = conjoin(all, bound)
	}
	return all, nil
}

func conjoin(all []test, t test) []test {
	if t.op == And {
		for _, inner := range t.inner {
			all = conjoin(all, inner)
		}
		return all
	}
	// Two tests on a list may hold for different elements, so they stay apart.
	for i := 0; t.op == In && !t.path.Many && i < len(all); i++ {
		if all[i].isLeafOn(t.path) {
			all[i].spans = intersect(all[i].spans, t.spans)
			return all
		}
	}
	return append(all, t)
}

func disjoin(arms []test, t test) []test {
	if t.op == Or {
		for _, inner := range t.inner {
			arms = disjoin(arms, inner)
		}
		return arms
	}
	for i := 0; t.op == In && i < len(arms); i++ {
		if arms[i].isLeafOn(t.path) {
			arms[i].spans = append(arms[i].spans, t.spans...)
			return arms
		}
	}
	return append(arms, t)
}

func (p *Plan) bind(c Cond, depth int) (bound test, err error) {
	inner, _ := c.Value.([]Cond)
	switch {
	case depth > maxNesting:
		return bound, errs.New(errs.ErrTooLarge, "conditions are nested more than %d deep", maxNesting)
	case c.Op == 0:
		return bound, invalid("a condition is the zero Cond: build it with Eq, In or their like")
	case c.Op < And:
		f, err := p.table.field(c.Field)
		if err != nil {
			return bound, err
		}
		if bound, err = f.leaf(c, &p.room); err != nil {
			return bound, errs.InField(c.Field, err)
		}
		return bound, nil
	case c.Op == Or:
		bound.inner, err = p.bindAny(inner, depth+1)
	default:
		bound.inner, err = p.bindAll(nil, inner, depth+1)
	}
	bound.op = min(c.Op, Or)
	if c.Op == Not {
		bound.op = And
	}
	if len(bound.inner) == 1 {
		bound = bound.inner[0]
	}
	if c.Op == Not {
		bound = negate(bound)
	}
	return bound, err
}

func (p *Plan) bindAny(conds []Cond, depth int) (arms []test, err error) {
	for _, c := range conds {
		bound, err := p.bind(c, depth)
		if err != nil {
			return nil, err
		}
		arms = disjoin(arms, bound)
	}
	for i := range arms {
		arms[i].spans = unite(arms[i].spans)
	}
	return arms, nil
}

func negate(t test) test {
	if t.op == In && !t.path.Many {
		t.spans = complement(t.spans)
		return t
	}
	return test{op: Not, inner: []test{t}}
}

func (f *field) leaf(c Cond, room *room) (leaf test, err error) {
	if keys, ok := c.Value.(Tuples); ok {
		return test{op: In, path: f.elements, spans: keys.spans()}, nil
	}
	leaf = test{op: In, path: f.Path}
	declared := f.declared.Target()
	switch {
	case c.Op == Contains && !f.elements.Many:
		return leaf, invalid("Contains needs a list, not a %s", f.declared)
	case c.Op == Contains:
		leaf.path = f.elements
		declared = declared.Element()
	case f.Many:
		return leaf, invalid("it lies in a list: use Contains")
	case c.Op == In:
		leaf.spans, err = anyOf(c.Value.([]any), declared, f.Path)
		return leaf, err
	}
	value, set := room.value()
	value, err = literal(value, c.Value, declared, leaf.path)
	if err == nil {
		leaf.spans, err = compared(set, c.Op, value, declared)
	}
	return leaf, err
}

func (keys Tuples) spans() spans {
	points := make(spans, len(keys))
	for i, key := range keys {
		points[i] = pointSpan(slices.Clip(key))
	}
	return unite(points)
}

func anyOf(values []any, declared *shape.Type, stored *doc.Path) (spans, error) {
	if len(values) == 1 {
		v := reflect.ValueOf(values[0])
		if v.Kind() == reflect.Slice && v.Type() != declared.Go && (declared.Kind != shape.Bytes || !isBytes(v)) {
			values = make([]any, v.Len())
			for i := range values {
				values[i] = v.Index(i).Interface()
			}
		}
	}
	points := make(spans, len(values))
	for i, value := range values {
		encoded, err := literal(make([]byte, 0, 16), value, declared, stored)
		if err != nil {
			return nil, err
		}
		points[i] = pointSpan(encoded)
	}
	return unite(points), nil
}

var (
	aboveNil = tuple.After(tuple.AppendNil(nil))
	nan      = tuple.AppendFloat(nil, math.NaN())
	aboveNaN = tuple.After(nan)
)

// compared returns the values that stand to value as op says, in an empty set.
func compared(set spans, op Op, value []byte, t *shape.Type) (spans, error) {
	at := pointSpan(value)
	switch {
	case op == Eq || op == Contains:
		return append(set, at), nil
	case op == Ne:
		return complement(spans{at}), nil
	case tuple.IsNil(value) && t.Kind != shape.Struct:
		return nil, invalid("%s needs a value, not nil", op)
	case op == Prefix && t.Kind != shape.String && t.Kind != shape.Bytes:
		return nil, invalid("Prefix needs a string or bytes, not a %s", typeName(t))
	case !t.Ordered():
		return nil, invalid("a %s is compared for equality only", typeName(t))
	case bytes.Equal(at.lo, nan):
		return nil, nil
	}
	s := span{lo: aboveNil}
	if t.Kind.Float() {
		s.lo = aboveNaN
	}
	switch op {
	case Lt:
		s.hi = at.lo
	case Le:
		s.hi = at.hi
	case Gt:
		s.lo = at.hi
	case Ge:
		s.lo = at.lo
	default:
		s.lo, s.hi = tuple.PrefixBounds(at.lo)
	}
	return append(set, s), nil
}
