package report

import (
	"math"
	"math/big"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/number"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// averageScale is the digits after the point to which an average in a decimal is
// rounded, unless its values have more. It is the most that a udecimal holds.
const averageScale = 19

// valueResult returns a value of the column's field as one of the column's type.
func (c *column) valueResult(value []byte) ([]byte, error) {
	value = c.orZero(value)
	source := c.source().Kind
	if !isNumber(source) || msgp.IsNil(value) || c.Type.Target().Kind.Holds(source) {
		return value, nil
	}
	var single sum
	if err := single.add(c.source(), value); err != nil {
		return nil, err
	}
	return c.totalResult(&single)
}

// comparedResult is valueResult for a value that stands for all that are equal to it.
// It makes 0 of -0, as an index does.
func (c *column) comparedResult(value []byte) ([]byte, error) {
	if c.source().Kind.Float() {
		if f, _, err := msgp.ReadFloat64Bytes(value); err == nil && f == 0 {
			value = msgp.AppendFloat32(nil, 0)
		}
	}
	return c.valueResult(value)
}

func (c *column) countResult(n int64) ([]byte, error) {
	if c.holdsInteger(n) {
		return msgp.AppendInt64(nil, n), nil
	}
	return c.numberResult(big.NewRat(n, 1), 0)
}

// holdsInteger reports whether the column's type is a signed integer with n in its range.
func (c *column) holdsInteger(n int64) bool {
	kind := c.Type.Target().Kind
	if !kind.Signed() {
		return false
	}
	least, greatest := kind.Range()
	return n >= least && n <= int64(greatest)
}

// totalResult returns a sum, or for Avg its mean, as a value of the column's type.
func (c *column) totalResult(s *sum) ([]byte, error) {
	if n, ok := s.smallTotal(); ok && c.holdsInteger(n) {
		return msgp.AppendInt64(nil, n), nil
	}
	if s.notFinite != 0 {
		if !c.Type.Target().Kind.Float() {
			return nil, c.tooLarge("NaN or infinity")
		}
		return msgp.AppendFloat64(nil, s.notFinite), nil
	}
	total := s.total()
	if c.Func == Avg {
		total.Quo(total, big.NewRat(s.count, 1))
	}
	return c.numberResult(total, s.scale)
}

// numberResult returns r as a value of the column's type. A decimal gets at least scale
// digits after its point.
func (c *column) numberResult(r *big.Rat, scale int) ([]byte, error) {
	kind := c.Type.Target().Kind
	var value []byte
	var fits bool
	switch {
	case kind.Integer():
		value, fits = integerValue(kind, r.Num())
	case kind.Float():
		mayRound := c.Func == Avg || c.Func == Sum && c.source().Kind.Float()
		value, fits = floatValue(kind, r, mayRound)
	default:
		text, err := c.exactText(kind, r, scale)
		if err != nil {
			return nil, errs.New(errs.ErrTooLarge, "the %s does not fit %s: %w", c.Func, kind, errs.Private(err))
		}
		return msgp.AppendStringFromBytes(nil, text), nil
	}
	if !fits {
		const shownBits = 128
		return nil, c.tooLarge(new(big.Float).SetPrec(shownBits).SetRat(r).Text('g', 30))
	}
	return value, nil
}

func (c *column) tooLarge(shown string) error {
	return errs.New(errs.ErrTooLarge, "the %s %s does not fit %s: use a wider type", c.Func, shown, c.Type.Target())
}

func integerValue(kind shape.Kind, n *big.Int) (value []byte, fits bool) {
	least, greatest := kind.Range()
	if n.Sign() < 0 {
		return msgp.AppendInt64(nil, n.Int64()), n.IsInt64() && n.Int64() >= least
	}
	return msgp.AppendUint64(nil, n.Uint64()), n.IsUint64() && n.Uint64() <= greatest
}

func floatValue(kind shape.Kind, r *big.Rat, mayRound bool) (value []byte, fits bool) {
	if kind == shape.Float32 {
		f, exact := r.Float32()
		return msgp.AppendFloat32(nil, f), exact || mayRound && !math.IsInf(float64(f), 0)
	}
	f, exact := r.Float64()
	return msgp.AppendFloat64(nil, f), exact || mayRound && !math.IsInf(f, 0)
}

// exactText returns the text of r for a decimal or one of math/big's numbers.
func (c *column) exactText(kind shape.Kind, r *big.Rat, scale int) ([]byte, error) {
	switch {
	case kind == shape.Rational:
		return number.FormatRat(r)
	case kind == shape.BigFloat:
		return number.FormatFloat(number.FloatOf(r))
	case kind == shape.Decimal19 && (c.Func == Avg || hasScale(r, averageScale)):
		scale = min(scale, averageScale)
	}
	if c.Func != Avg {
		return number.Canonical(kind, []byte(r.FloatString(scale)))
	}
	rounded, _ := new(big.Rat).SetString(r.FloatString(max(scale, averageScale))) // FloatString writes a number
	digits, _ := rounded.FloatPrec()
	return number.Canonical(kind, []byte(rounded.FloatString(max(scale, digits))))
}

// hasScale reports whether some digits after the point are enough for r.
func hasScale(r *big.Rat, scale int) bool {
	digits, exact := r.FloatPrec()
	return exact && digits <= scale
}
