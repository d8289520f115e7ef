package spelling

import (
	"bytes"
)

// Mark is what separates a number's fraction. The other of the two may separate thousands.
type Mark byte

// The decimal marks. The zero Mark is unknown.
const (
	Point Mark = '.'
	Comma Mark = ','
)

// Number is a number as it was written.
type Number struct {
	// Plain has only digits, a minus, a point and an exponent.
	Plain []byte
	// Whole and Fraction count the digits before and after the decimal mark.
	Whole, Fraction int
	// Groups counts the separators of thousands.
	Groups   int
	Exponent bool
	// Accounting says that it is negative as in (12.50) or 12.50-.
	Accounting bool
	// Padded says that it begins with a zero which its value does not need.
	Padded bool
	// Code says that it is more likely an identifier: 01234, +420123456789 or 12E3.
	Code bool
}

// ParseNumber reads a number with a decimal mark. It keeps Plain in buffer, if that fits.
func ParseNumber(buffer, text []byte, mark Mark) (n Number, ok bool) {
	n.Plain = buffer[:0]
	plus := len(text) > 0 && text[0] == '+'
	text = n.cutSign(text)
	n.Padded = len(text) > 1 && text[0] == '0' && isDigit(text[1])
	n.Code = n.Code || n.Padded
	text = n.cutWhole(text, mark)
	if len(text) > 1 && Mark(text[0]) == mark && isDigit(text[1]) {
		n.Fraction = countDigits(text[1:])
		n.Plain = append(n.Plain, '.')
		n.Plain = append(n.Plain, text[1:1+n.Fraction]...)
		text = text[1+n.Fraction:]
	}
	if plus && (n.Fraction == 0 || n.Fraction >= subscriberDigits) {
		n.Code = true
	}
	if n.Whole+n.Fraction == 0 {
		return n, false
	}
	return n, len(text) == 0 || n.readExponent(text)
}

// subscriberDigits tells a phone number such as +1.5550123 from an amount such as +1.50.
const subscriberDigits = 7

const unicodeMinus = "\u2212"

func (n *Number) cutSign(text []byte) []byte {
	last := len(text) - 1
	switch {
	case last < 1 || isDigit(text[0]) && isDigit(text[last]):
		return text
	case text[0] == '+':
		return text[1:]
	case text[0] == '-':
		text = text[1:]
	case bytes.HasPrefix(text, []byte(unicodeMinus)):
		text = text[len(unicodeMinus):]
	case text[0] == '(' && text[last] == ')':
		n.Accounting = true
		text = text[1:last]
	case text[last] == '-':
		n.Accounting = true
		n.Code = !HasMark(text) // such as the grade 2-
		text = text[:last]
	default:
		return text
	}
	n.Plain = append(n.Plain, '-')
	return text
}

// cutWhole reads the digits before the mark, which may be in groups of three.
func (n *Number) cutWhole(text []byte, mark Mark) []byte {
	const groupSize = 3
	n.Whole = countDigits(text)
	n.Plain = append(n.Plain, text[:n.Whole]...)
	rest := text[n.Whole:]
	if len(rest) <= groupSize || n.Whole == 0 || n.Whole > groupSize || text[0] == '0' {
		return rest
	}
	separator := groupSeparator(rest, mark)
	for separator != "" && bytes.HasPrefix(rest, []byte(separator)) && countDigits(rest[len(separator):]) == groupSize {
		rest = rest[len(separator):]
		n.Plain = append(n.Plain, rest[:groupSize]...)
		n.Whole += groupSize
		n.Groups++
		rest = rest[groupSize:]
	}
	return rest
}

var groupSeparators = []string{",", ".", " ", "'", "\u00a0", "\u202f", "\u2009", "\u2019"}

// groupSeparator returns the separator of thousands that text begins with, or "".
func groupSeparator(text []byte, mark Mark) string {
	if Mark(text[0]) == mark {
		return ""
	}
	for _, separator := range groupSeparators {
		if bytes.HasPrefix(text, []byte(separator)) {
			return separator
		}
	}
	return ""
}

// readExponent reports whether text is an exponent.
func (n *Number) readExponent(text []byte) bool {
	const maxDigits = 3
	if len(text) < 2 || text[0] != 'e' && text[0] != 'E' {
		return false
	}
	digits := text[1:]
	if digits[0] == '+' || digits[0] == '-' {
		digits = digits[1:]
	} else if n.Fraction == 0 {
		n.Code = true
	}
	n.Exponent = true
	n.Plain = append(n.Plain, text...)
	return len(digits) > 0 && len(digits) <= maxDigits && countDigits(digits) == len(digits)
}

// Integer returns the digits of a whole number. That includes 3.0, as tools write that have only floats.
func (n *Number) Integer() (digits []byte, ok bool) {
	if n.Fraction == 0 || n.Exponent {
		return n.Plain, !n.Exponent
	}
	digits, fraction, _ := bytes.Cut(n.Plain, []byte{'.'})
	return digits, n.Whole > 0 && len(bytes.TrimLeft(fraction, "0")) == 0
}

// HasMark reports whether the decimal mark matters to how text is read.
func HasMark(text []byte) bool {
	for _, c := range text {
		if c == '.' || c == ',' {
			return true
		}
	}
	return false
}

// SmallInteger is the quick way to read the most common numbers: up to 18 digits, with no
// sign and no zero before them.
func SmallInteger(text []byte) (n int64, ok bool) {
	const maxDigits = 18
	if len(text) == 0 || len(text) > maxDigits || text[0] == '0' && len(text) > 1 {
		return 0, false
	}
	for _, c := range text {
		if !isDigit(c) {
			return 0, false
		}
		n = n*10 + int64(c-'0')
	}
	return n, true
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func countDigits(text []byte) int {
	for i, c := range text {
		if !isDigit(c) {
			return i
		}
	}
	return len(text)
}
