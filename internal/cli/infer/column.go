package infer

import (
	"bytes"
	"math/bits"
	"net/netip"
	"strconv"

	"github.com/kvmap/kvmap/internal/cli/spelling"
	"github.com/kvmap/kvmap/internal/format/number"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// sample is the first value of some sort that a column has. Its line is 0 if there is none.
type sample struct {
	line int
	text string
}

func (s *sample) seen() bool { return s.line > 0 }

func (s *sample) note(line int, text []byte) {
	const maxBytes = 100
	if s.line == 0 {
		*s = sample{line, string(text[:min(len(text), maxBytes)])}
	}
}

func (s *sample) merge(other sample) {
	if other.seen() && (!s.seen() || other.line < s.line) {
		*s = other
	}
}

// choice is the evidence for two ways to read a column.
type choice struct {
	// first and second can be read in only that way, and either in both, with different results.
	first, second, either sample
}

func (c *choice) note(line int, text []byte, first, second bool) {
	switch {
	case first && second:
		c.either.note(line, text)
	case first:
		c.first.note(line, text)
	case second:
		c.second.note(line, text)
	}
}

func (c *choice) merge(other choice) {
	c.first.merge(other.first)
	c.second.merge(other.second)
	c.either.merge(other.either)
}

func (c *choice) conflicts() bool { return c.first.seen() && c.second.seen() }

// traits is what some of a column's values have.
type traits uint16

const (
	hasFraction traits = 1 << iota
	hasBigInteger
	hasInfinity
	// hasManyDigits is a number that a float would round.
	hasManyDigits
	hasZero
	// hasOrdinary is a number that nobody would take for anything else.
	hasOrdinary
	hasBool
	hasDate
	hasClock
	hasOffset
	hasTimeOfDay
)

// numbers sums up numbers.
type numbers struct {
	traits traits
	// lengths has a bit for each count of whole digits.
	lengths uint64
}

func (n *numbers) merge(other numbers) {
	n.traits |= other.traits
	n.lengths |= other.lengths
}

// The most digits that always fit.
const (
	int64Digits   = 18
	float64Digits = 15
)

func (n *numbers) add(v *spelling.Number) {
	n.lengths |= 1 << min(v.Whole, 63)
	digits, whole := v.Integer()
	switch {
	case !whole || v.Fraction > 1 || v.Fraction == 1 && v.Whole > float64Digits: // 10.00 is money, and 10.0 an integer that was a float
		n.traits |= hasFraction
	case v.Whole > int64Digits:
		if _, err := strconv.ParseInt(string(digits), 10, 64); err != nil {
			n.traits |= hasBigInteger
		}
	}
	if v.Whole <= 1 && len(bytes.Trim(v.Plain, "-0.")) == 0 {
		n.traits |= hasZero
	}
	if n.traits&hasManyDigits == 0 && (v.Exponent || v.Whole+v.Fraction > float64Digits) && !survivesFloat(v.Plain) {
		n.traits |= hasManyDigits
	}
	if v.Fraction > 0 || v.Groups < 2 && !v.Accounting {
		n.traits |= hasOrdinary
	}
}

// survivesFloat reports whether the nearest float64 prints as the same number.
func survivesFloat(plain []byte) bool {
	f, err := strconv.ParseFloat(string(plain), 64)
	if err != nil {
		return false
	}
	written, err := number.ParseDecimal(nil, plain)
	if err != nil {
		return false
	}
	printed, _ := number.ParseDecimal(nil, strconv.AppendFloat(nil, f, 'e', -1, 64)) // strconv has just written it
	return bytes.Equal(written.AppendShortest(nil), printed.AppendShortest(nil))
}

// kind returns the type that holds all of the numbers, or String.
func (n *numbers) kind() shape.Kind {
	switch {
	case n.traits&hasOrdinary == 0 && bits.OnesCount64(n.lengths) <= 1: // as phone numbers are: 602 123 456
		return shape.String
	case n.traits&hasInfinity != 0 && n.traits&hasManyDigits == 0:
		return shape.Float64
	case n.traits&hasInfinity != 0:
		return shape.String
	case n.traits&hasFraction != 0:
		return shape.Decimal
	case n.traits&hasBigInteger != 0:
		return shape.BigInt
	}
	return shape.Int64
}

// Column sums up the scalar values of a column, or of a member of JSON objects.
type Column struct {
	// path is the header, or the names that lead to the member.
	path string
	// given has what the user has settled.
	given *spelling.Style
	// declared is the kind that the column must have, or 0.
	declared shape.Kind
	// keys is set if the column may become the key.
	keys *distinct

	// missing is a cell with nothing in it, blank a text of no characters or only spaces, and
	// placeholder the like of N/A. The last two are missing only in a column that is not text.
	missing, blank, placeholder sample
	// text is a value that can be nothing else. Number, moment and other are the rest.
	text, number, moment, other sample

	traits traits
	// plain has the numbers that no decimal mark changes, and the other two the rest.
	plain, withPoint, withComma numbers
	marks, orders               choice

	scratch []byte
}

// Missing notes a cell with no value.
func (c *Column) Missing(line int) { c.missing.note(line, nil) }

// Text notes a value that is marked as text.
func (c *Column) Text(line int, text []byte) {
	if c.keys != nil {
		c.keys.add(text)
	}
	if len(text) == 0 {
		c.blank.note(line, nil)
	}
	c.text.note(line, text)
}

// Value notes a value whose type only its spelling shows.
func (c *Column) Value(line int, text []byte) {
	if c.given.IsNull(text) {
		c.Missing(line)
		return
	}
	if c.keys != nil {
		c.keys.add(text)
	}
	text = spelling.Trim(text)
	switch {
	case len(text) == 0:
		c.blank.note(line, nil)
	case c.declared == 0 && c.text.seen():
	case c.declared != 0 && !spelling.Knows(c.declared):
	case c.addNumber(line, text):
		c.number.note(line, text)
	case c.addMoment(line, text):
		c.moment.note(line, text)
	default:
		c.addWord(line, text)
	}
}

// literal notes a number of JSON, which has one reading.
func (c *Column) literal(line int, text []byte) {
	if c.keys != nil {
		c.keys.add(text)
	}
	c.number.note(line, text)
	if c.addSmallInteger(text) {
		return
	}
	n, ok := spelling.ParseNumber(c.scratch, text, spelling.Point)
	c.scratch = n.Plain
	if !ok || len(text) > maxNumberLength {
		c.text.note(line, text)
		return
	}
	c.plain.add(&n)
}

// maxNumberLength keeps a number, with any exponent, within what a decimal holds.
const maxNumberLength = 1000

func (c *Column) addSmallInteger(text []byte) bool {
	if len(text) > float64Digits {
		return false
	}
	n, ok := spelling.SmallInteger(text)
	if !ok {
		return false
	}
	c.plain.traits |= hasOrdinary
	if n == 0 {
		c.plain.traits |= hasZero
	}
	return true
}

func (c *Column) addNumber(line int, text []byte) bool {
	if c.addSmallInteger(text) {
		return true
	}
	if len(text) > maxNumberLength || c.moment.seen() && c.declared == 0 || spelling.IsMoment(c.declared) {
		return false
	}
	if !spelling.HasMark(text) {
		return c.addNumberTo(&c.plain, text, spelling.Point)
	}
	point := c.given.Mark != spelling.Comma && c.addNumberTo(&c.withPoint, text, spelling.Point)
	comma := c.given.Mark != spelling.Point && c.addNumberTo(&c.withComma, text, spelling.Comma)
	c.marks.note(line, text, point, comma)
	return point || comma
}

func (c *Column) addNumberTo(sum *numbers, text []byte, mark spelling.Mark) bool {
	n, ok := spelling.ParseNumber(c.scratch, text, mark)
	c.scratch = n.Plain
	if !ok || n.Code && c.declared == 0 {
		return false
	}
	if n.Groups == ipv4Dots && isAddress(text) { // it is a number only among other numbers
		return true
	}
	sum.add(&n)
	return true
}

const ipv4Dots = 3

func isAddress(text []byte) bool {
	_, err := netip.ParseAddr(string(text))
	return err == nil
}

func (c *Column) addMoment(line int, text []byte) bool {
	m, ok := spelling.ParseMoment(text, c.given.Order)
	if c.given.Order == 0 && (!ok || m.Ordered) {
		other, monthFirst := spelling.ParseMoment(text, spelling.MonthFirst)
		c.orders.note(line, text, ok, monthFirst)
		if !ok {
			m = other
			ok = monthFirst
		}
	}
	switch {
	case !ok:
	case m.HasOffset:
		c.traits |= hasOffset
	case m.HasClock:
		c.traits |= hasClock
	default:
		c.traits |= hasDate
	}
	return ok
}

func (c *Column) addWord(line int, text []byte) {
	switch {
	case spelling.IsBool(text):
		c.traits |= hasBool
		c.other.note(line, text)
	case spelling.IsPlaceholder(text):
		c.placeholder.note(line, text)
	case spelling.IsInfinity(text):
		c.plain.traits |= hasInfinity
		c.number.note(line, text)
	case isTimeOfDay(text):
		c.traits |= hasTimeOfDay
		c.other.note(line, text)
	default:
		c.text.note(line, text)
	}
}

// isTimeOfDay needs seconds, since 12:30 may as well be a duration or a score.
func isTimeOfDay(text []byte) bool {
	_, ok := spelling.ParseClock(text)
	return ok && bytes.Count(text, []byte{':'}) == 2
}

func (c *Column) merge(other *Column) {
	c.missing.merge(other.missing)
	c.blank.merge(other.blank)
	c.placeholder.merge(other.placeholder)
	c.text.merge(other.text)
	c.number.merge(other.number)
	c.moment.merge(other.moment)
	c.other.merge(other.other)
	c.traits |= other.traits
	c.plain.merge(other.plain)
	c.withPoint.merge(other.withPoint)
	c.withComma.merge(other.withComma)
	c.marks.merge(other.marks)
	c.orders.merge(other.orders)
}

// hasValues reports whether the column has had a scalar other than null.
func (c *Column) hasValues() bool {
	return c.text.seen() || c.number.seen() || c.moment.seen() || c.other.seen() || c.blank.seen() || c.placeholder.seen()
}
