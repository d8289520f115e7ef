package cond

import (
	"bytes"
	"math"
	"reflect"
	"slices"

	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/internal/query/span"
)

// leaf binds a comparison of the field, as the set of values for which it holds.
func (f *Field) leaf(c Cond, binder *Binder) (Predicate, error) {
	if encoded, ok := c.Value.(Tuples); ok {
		return Predicate{Op: In, Path: f.elements, Spans: encoded.comparableAt(f.elements).Spans()}, nil
	}
	if c.Op == Match {
		return f.match(c.Value)
	}
	path := f.Path
	declared := f.declared
	if c.Op == Contains {
		if !f.elements.Many {
			return Predicate{}, invalid("Contains needs a list, not a %s", f.declared)
		}
		path = f.elements
		declared = listElement(declared)
	} else if f.Many {
		return Predicate{}, invalid("it lies in a list: use Contains")
	}
	compared := path
	if c.Optional && !path.Many {
		nullable := *path
		nullable.Nullable = true
		compared = &nullable
	}
	spans, err := matchingValues(c, declared, compared, binder)
	if err != nil {
		return Predicate{}, err
	}
	return Predicate{Op: In, Path: path, Spans: spans}, nil
}

// matchingValues returns the values for which c holds, of a field that is declared
// and stored as given.
func matchingValues(c Cond, declared *shape.Type, stored *doc.Path, binder *Binder) (span.Set, error) {
	if c.Op == In {
		return listedValues(c.Value.([]any), declared, stored)
	}
	buffer, set := binder.forComparison()
	value, err := appendLiteral(buffer, c.Value, declared, stored)
	if err != nil {
		return nil, err
	}
	return comparedValues(set, c.Op, stored.Comparable(value), declared.Target())
}

// comparableAt returns the values in the form that a path gives them.
func (values Tuples) comparableAt(path *doc.Path) Tuples {
	if path.Form == doc.Plain {
		return values
	}
	formed := make(Tuples, len(values))
	for i, value := range values {
		formed[i] = path.Comparable(value)
	}
	return formed
}

// Spans returns the set of the values.
func (values Tuples) Spans() span.Set {
	points := make(span.Set, len(values))
	for i, value := range values {
		points[i] = span.Point(slices.Clip(value))
	}
	return span.Normalize(points)
}

// listedValues returns the set of the arguments of In.
func listedValues(values []any, declared *shape.Type, stored *doc.Path) (span.Set, error) {
	values = listedArguments(values, declared)
	points := make(span.Set, len(values))
	for i, value := range values {
		encoded, err := appendLiteral(make([]byte, 0, 16), value, declared, stored)
		if err != nil {
			return nil, err
		}
		points[i] = span.Point(stored.Comparable(encoded))
	}
	return span.Normalize(points), nil
}

// standsForElements reports whether the only argument of In is a slice of values,
// and not one value of a field whose own type is a slice.
func standsForElements(argument any, declared *shape.Type) bool {
	v := reflect.ValueOf(argument)
	if v.Kind() != reflect.Slice || v.Type() == declared.Target().Go {
		return false
	}
	if t, _ := convertedType(argument, declared); t != nil {
		return false
	}
	return declared.Target().Kind != shape.Bytes || !isBytes(v)
}

// Nil sorts first and NaN next, and neither is less or greater than any value. So a
// range that is open at the bottom starts above them.
var (
	aboveNil = tuple.After(tuple.AppendNil(nil))
	nan      = tuple.AppendFloat(nil, math.NaN())
	aboveNaN = tuple.After(nan)
)

// comparedValues returns the values x of type t for which "x op value" holds. It
// uses the memory of set, which is empty.
func comparedValues(set span.Set, op Op, value []byte, t *shape.Type) (span.Set, error) {
	equal := span.Point(value)
	switch op {
	case Eq, Contains:
		return append(set, equal), nil
	case Ne:
		return span.Complement(span.Set{equal}), nil
	}
	if err := checkRangeOperand(op, value, t); err != nil {
		return nil, err
	}
	if bytes.Equal(value, nan) {
		return nil, nil
	}
	s := span.Span{Lo: aboveNil}
	if t.Kind.Float() {
		s.Lo = aboveNaN
	}
	switch op {
	case Lt:
		s.Hi = equal.Lo
	case Le:
		s.Hi = equal.Hi
	case Gt:
		s.Lo = equal.Hi
	case Ge:
		s.Lo = equal.Lo
	case Prefix:
		s.Lo, s.Hi = tuple.PrefixBounds(equal.Lo)
	}
	return append(set, s), nil
}

// checkRangeOperand returns why a value of type t cannot bound a range, or nil.
func checkRangeOperand(op Op, value []byte, t *shape.Type) error {
	switch {
	case tuple.IsNil(value) && t.Kind != shape.Struct:
		return invalid("%s needs a value, not nil", op)
	case op == Prefix && t.Kind != shape.String && t.Kind != shape.Bytes:
		return invalid("Prefix needs a string or bytes, not a %s", typeName(t))
	case !t.Ordered():
		return invalid("a %s is compared for equality only: %s", typeName(t), t.OrderAdvice())
	}
	return nil
}
