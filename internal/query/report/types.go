package report

import (
	"github.com/kvmap/kvmap/internal/format/shape"
)

func isNumber(k shape.Kind) bool  { return k.Integer() || k.Float() || k.Exact() }
func isWhole(k shape.Kind) bool   { return k.Integer() || k == shape.BigInt }
func isDecimal(k shape.Kind) bool { return k == shape.Decimal || k == shape.Decimal19 }

func (c *column) bindCount() error {
	if c.Column.Path != "" {
		return invalid("count takes no field: it counts records")
	}
	if c.Type == nil {
		c.Type = &shape.Type{Kind: shape.Int64}
	}
	if !isNumber(c.Type.Target().Kind) {
		return invalid("a count does not fit %s: use an integer", c.Type)
	}
	return nil
}

// checkSource returns why the column's function cannot take its field, or nil.
func (c *column) checkSource(grouped bool) error {
	name := c.Column.Path
	t := c.source()
	switch {
	case c.Field.Path.Many:
		return invalid("%s goes through a list, so a record has no single value for it", name)
	case t.Contains(func(t *shape.Type) bool { return t.Kind == shape.Opaque }):
		return invalid("%s is of a type that only its codec can read: use List", name)
	case (c.Func == Sum || c.Func == Avg) && !isNumber(t.Kind):
		return invalid("%s needs a number, and %s is of type %s", c.Func, name, t)
	case (c.Func == Min || c.Func == Max) && !t.Ordered():
		return invalid("%s needs values with an order, and %s is of type %s", c.Func, name, t)
	case c.Func == Value && grouped && t.Width() == 0:
		return invalid("cannot group by %s: values of type %s cannot be compared", name, t)
	}
	return nil
}

// naturalType returns the type for a column that was given none.
func (c *column) naturalType() *shape.Type {
	t := c.source()
	if c.Func == Sum || c.Func == Avg {
		t = &shape.Type{Kind: totalKind(c.Func, t.Kind)}
	}
	mayBeNil := c.Func != Value || c.Field.Path.Nullable || len(c.Joins) > 0
	if c.Func != Sum && mayBeNil && !t.Nullable() {
		return &shape.Type{Kind: shape.Pointer, Elem: t}
	}
	return t
}

// totalKind returns the kind that suits a sum or an average of another.
func totalKind(f Func, k shape.Kind) shape.Kind {
	switch {
	case k.Float(), f == Avg && k.Integer():
		return shape.Float64
	case k.Signed():
		return shape.Int64
	case k.Unsigned():
		return shape.Uint64
	case isDecimal(k), f == Avg && k == shape.BigInt:
		return shape.Decimal
	}
	return k
}

// checkResult returns an error if the column's type is of the wrong sort for its values.
// Whether it is wide enough for a number shows only once that is known.
func (c *column) checkResult() error {
	result := c.Type.Target()
	if c.Func == Avg {
		if !isNumber(result.Kind) || isWhole(result.Kind) {
			return invalid("an average does not fit %s: use a float or a decimal", c.Type)
		}
		return nil
	}
	fits := sameSort(result, c.source(), map[[2]*shape.Type]bool{})
	if isNumber(result.Kind) && isNumber(c.source().Kind) {
		fits = takesNumbers(result.Kind, c.source().Kind)
	}
	if !fits {
		return invalid("%s is of type %s, which does not fit %s", c.Column.Path, c.source(), c.Type)
	}
	return nil
}

// takesNumbers reports whether the usual numbers of one kind can be exactly of another.
func takesNumbers(result, source shape.Kind) bool {
	switch {
	case isWhole(source), result == source, result == shape.Rational:
		return true
	case source.Float():
		return result.Float() || result == shape.BigFloat
	}
	return isDecimal(source) && isDecimal(result)
}

// sameSort reports whether values of one type can be decoded as another, if they are in
// its range. A struct may lack some of the source's fields.
func sameSort(result, source *shape.Type, seen map[[2]*shape.Type]bool) bool {
	result = result.Target()
	source = source.Target()
	if seen[[2]*shape.Type{result, source}] {
		return true
	}
	seen[[2]*shape.Type{result, source}] = true
	if result.Kind != source.Kind {
		return result.Kind.Integer() && source.Kind.Integer() || result.Kind.Float() && source.Kind.Float() ||
			isDecimal(result.Kind) && isDecimal(source.Kind)
	}
	if result.Len != 0 && result.Len != source.Len {
		return false
	}
	for _, f := range result.Fields {
		other := source.Field(f.Name)
		if other == nil || !sameSort(f.Type, other.Type, seen) {
			return false
		}
	}
	if result.Key != nil && !sameSort(result.Key, source.Key, seen) {
		return false
	}
	return result.Elem == nil || sameSort(result.Elem, source.Elem, seen)
}
