// Package spelling reads numbers, dates and bools as people and spreadsheets write them.
package spelling

import (
	"errors"
	"strconv"
	"time"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/format/number"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// Style is how the values of a column are written.
type Style struct {
	// Mark and Order may be unknown. A value that depends on them is then an error.
	Mark  Mark
	Order Order
	// PreferPoint reads 1.234 with a decimal point where Mark is unknown.
	PreferPoint bool
	// Zone is that of times with no offset, or nil.
	Zone *time.Location `json:"-"`
	// Nulls are the texts that stand for a missing value, in a column of any type.
	Nulls []string
	// NullAsZero takes a missing value for zero, in a type that has no nil.
	NullAsZero bool
	// DropZeros reads 01234 as 1234. It is otherwise an error, since it may be a postal code.
	DropZeros bool
}

// ErrOtherSpelling says that a Style has no rule for a text. It may still be a value as JSON has it.
var ErrOtherSpelling = errors.New("not a known spelling")

// AmbiguousNumber returns the error for a number such as 1,234.
func AmbiguousNumber(text string) error {
	return errs.New(errs.ErrInvalid, "%.60q is ambiguous, since it may have a fraction or thousands: "+
		"name the decimal mark with --decimal point or --decimal comma", text)
}

// AmbiguousDate returns the error for a date such as 01/02/2024.
func AmbiguousDate(text string) error {
	return errs.New(errs.ErrInvalid, "%.60q is ambiguous, since the day or the month may come first: "+
		"give --date-order dmy or --date-order mdy", text)
}

// Append appends the value of type t that text stands for, in msgpack.
func (s *Style) Append(dst []byte, t *shape.Type, text []byte) ([]byte, error) {
	kind := t.Target().Kind
	if s.IsNull(text) {
		return s.AppendMissing(dst, t)
	}
	if kind == shape.String {
		return msgp.AppendStringFromBytes(dst, text), nil
	}
	if !Knows(kind) {
		return nil, ErrOtherSpelling
	}
	text = Trim(text)
	out, err := s.appendValue(dst, kind, text)
	if err != nil && (len(text) == 0 || IsPlaceholder(text)) {
		return s.AppendMissing(dst, t)
	}
	return out, err
}

// AppendMissing appends nil, or the zero that stands in for it.
func (s *Style) AppendMissing(dst []byte, t *shape.Type) ([]byte, error) {
	switch {
	case t.Nullable():
		return msgp.AppendNil(dst), nil
	case s.NullAsZero:
		return append(dst, doc.Zero(t)...), nil
	}
	return nil, jsondoc.ErrNull
}

// IsNumber reports whether the decimal mark matters to values of a kind.
func IsNumber(kind shape.Kind) bool {
	return kind.Integer() || kind.Float() || kind == shape.Decimal || kind == shape.Decimal19 || kind == shape.BigInt
}

// IsMoment reports whether the order of dates matters to values of a kind.
func IsMoment(kind shape.Kind) bool {
	return kind == shape.Time || kind == shape.Date || kind == shape.DateTime
}

// Knows reports whether a kind has spellings other than JSON's.
func Knows(kind shape.Kind) bool {
	return IsNumber(kind) || IsMoment(kind) || kind == shape.Bool || kind == shape.TimeOfDay
}

func (s *Style) appendValue(dst []byte, kind shape.Kind, text []byte) ([]byte, error) {
	switch {
	case IsNumber(kind):
		return s.appendNumber(dst, kind, text)
	case IsMoment(kind):
		return s.appendMoment(dst, kind, text)
	case kind == shape.Bool:
		if value, ok := parseBool(text); ok {
			return msgp.AppendBool(dst, value), nil
		}
	default:
		if at, ok := ParseClock(text); ok {
			return msgp.AppendString(dst, doc.FormatCivil(kind, at)), nil
		}
	}
	return nil, ErrOtherSpelling
}

func (s *Style) appendNumber(dst []byte, kind shape.Kind, text []byte) ([]byte, error) {
	if kind == shape.Int64 {
		if n, ok := SmallInteger(text); ok {
			return msgp.AppendInt64(dst, n), nil
		}
	}
	if kind.Float() && (IsInfinity(text) || isOneOf(text, "NaN")) {
		return appendFloat(dst, kind, text)
	}
	// The end of dst is free to hold the digits until they are encoded.
	n, err := s.parseNumber(dst[len(dst):], text)
	switch {
	case err != nil:
		return nil, err
	case n.Padded && n.Fraction == 0 && !s.DropZeros:
		return nil, errs.New(errs.ErrInvalid, "%.60q would lose its leading zero, since the field is a number: "+
			"give --drop-zeros, or make the field a string", text)
	case kind.Float():
		return appendFloat(dst, kind, n.Plain)
	case kind.Integer():
		return appendInteger(dst, kind, &n)
	}
	if kind == shape.Decimal && n.Fraction > 0 && n.Whole > 0 && !n.Code && !n.Exponent && len(text) < 20 {
		var digits [20]byte // as money is written, which needs no other spelling
		return msgp.AppendStringFromBytes(dst, digits[:copy(digits[:], n.Plain)]), nil
	}
	canonical, err := number.Canonical(kind, n.Plain)
	if err != nil {
		return nil, errs.New(errs.ErrInvalid, "%.60s does not fit %s: %w", text, kind, err)
	}
	return msgp.AppendStringFromBytes(dst, canonical), nil
}

func (s *Style) parseNumber(buffer, text []byte) (Number, error) {
	mark := s.Mark
	if mark == 0 {
		var err error
		if mark, err = s.markOf(buffer, text); err != nil {
			return Number{}, err
		}
	}
	n, ok := ParseNumber(buffer, text, mark)
	switch {
	case ok:
		return n, nil
	case s.Mark == Comma: // JSON would take a point for the mark
		return n, errs.New(errs.ErrInvalid, "expected a number with a decimal comma, found %.60q", text)
	}
	return n, ErrOtherSpelling
}

// markOf returns the decimal mark that one number shows by itself.
func (s *Style) markOf(buffer, text []byte) (Mark, error) {
	if !HasMark(text) {
		return Point, nil
	}
	withPoint, point := ParseNumber(buffer, text, Point)
	if point && s.PreferPoint && withPoint.Groups == 0 {
		return Point, nil
	}
	_, comma := ParseNumber(buffer, text, Comma)
	switch {
	case point && comma:
		return 0, AmbiguousNumber(string(text))
	case comma:
		return Comma, nil
	}
	return Point, nil
}

func appendFloat(dst []byte, kind shape.Kind, plain []byte) ([]byte, error) {
	bits := 64
	if kind == shape.Float32 {
		bits = 32
	}
	f, err := strconv.ParseFloat(string(plain), bits)
	switch {
	case err != nil:
		return nil, doesNotFit(plain, kind)
	case kind == shape.Float32:
		return msgp.AppendFloat32(dst, float32(f)), nil
	}
	return msgp.AppendFloat64(dst, f), nil
}

func appendInteger(dst []byte, kind shape.Kind, n *Number) ([]byte, error) {
	digits, whole := n.Integer()
	if !whole { // Exponents are left to JSON's rule, which refuses those that may have lost digits.
		if n.Exponent {
			return nil, ErrOtherSpelling
		}
		return nil, doesNotFit(n.Plain, kind)
	}
	least, greatest := kind.Range()
	if kind.Unsigned() {
		if u, err := strconv.ParseUint(string(digits), 10, 64); err == nil && u <= greatest {
			return msgp.AppendUint64(dst, u), nil
		}
	} else if i, err := strconv.ParseInt(string(digits), 10, 64); err == nil && i >= least && i <= int64(greatest) {
		return msgp.AppendInt64(dst, i), nil
	}
	return nil, doesNotFit(n.Plain, kind)
}

func doesNotFit(plain []byte, kind shape.Kind) error {
	return errs.New(errs.ErrInvalid, "%.60s does not fit %s", plain, kind)
}

func (s *Style) appendMoment(dst []byte, kind shape.Kind, text []byte) ([]byte, error) {
	m, err := s.parseMoment(text)
	if err != nil {
		return nil, err
	}
	if kind == shape.Time {
		at := m.Time
		if !m.HasOffset {
			if at, err = jsondoc.InZone(at, s.Zone, text); err != nil {
				return nil, err
			}
		}
		return doc.AppendTime(dst, at), nil
	}
	if m.HasOffset || kind == shape.Date && m.HasClock && !m.Time.Equal(m.Time.Truncate(24*time.Hour)) {
		return nil, ErrOtherSpelling // the type would lose a part of it
	}
	return msgp.AppendString(dst, doc.FormatCivil(kind, m.Time)), nil
}

func (s *Style) parseMoment(text []byte) (Moment, error) {
	m, ok := ParseMoment(text, s.Order)
	if s.Order == 0 && (!ok || m.Ordered) {
		other, monthFirst := ParseMoment(text, MonthFirst)
		switch {
		case ok && monthFirst:
			return m, AmbiguousDate(string(text))
		case monthFirst:
			return other, nil
		}
	}
	if !ok {
		return m, ErrOtherSpelling
	}
	return m, nil
}
