package number

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
)

// Decimal is Digits times ten to the power of Exponent. So 1.50 is 150 and -2.
type Decimal struct {
	Negative bool
	// Digits are ASCII, and do not begin with 0. Zero has none.
	Digits   []byte
	Exponent int
}

// NewDecimal returns coefficient times ten to the power of exponent, if that is within the limits.
func NewDecimal(coefficient *big.Int, exponent int) (Decimal, error) {
	if coefficient.BitLen() > maxBits {
		return Decimal{}, errTooLong
	}
	d := DecimalOf(coefficient)
	d.Exponent = exponent
	return d, d.checkLimits()
}

// DecimalOf returns an integer of any size as a Decimal.
func DecimalOf(n *big.Int) Decimal {
	return Decimal{Negative: n.Sign() < 0, Digits: bytes.TrimLeft(n.Append(nil, 10), "-0")}
}

func (d Decimal) checkLimits() error {
	if len(d.Digits) > MaxDigits || d.Exponent < -MaxDigits || d.Exponent > MaxDigits-len(d.Digits) {
		return errTooLong
	}
	return nil
}

// ParseDecimal reads digits, with an optional sign, point and exponent. It keeps the
// digits in buffer, if they fit.
func ParseDecimal(buffer, text []byte) (Decimal, error) {
	if len(text) > maxText {
		return Decimal{}, errTooLong
	}
	d := Decimal{Digits: buffer[:0]}
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		d.Negative = text[0] == '-'
		text = text[1:]
	}
	whole, rest := cutDigits(text)
	var fraction []byte
	if len(rest) > 0 && rest[0] == '.' {
		fraction, rest = cutDigits(rest[1:])
	}
	if len(whole)+len(fraction) == 0 {
		return Decimal{}, whyNoDigits(text)
	}
	exponent, err := parseExponent(rest)
	if err != nil {
		return Decimal{}, err
	}
	d.Exponent = exponent - len(fraction)
	d.Digits = append(d.Digits, whole...)
	d.Digits = append(d.Digits, fraction...)
	d.Digits = bytes.TrimLeft(d.Digits, "0")
	return d, d.checkLimits()
}

func cutDigits(text []byte) (digits, rest []byte) {
	n := 0
	for n < len(text) && text[n] >= '0' && text[n] <= '9' {
		n++
	}
	return text[:n], text[n:]
}

func whyNoDigits(text []byte) error {
	if slices.Contains([]string{"nan", "snan", "inf", "infinity"}, string(bytes.ToLower(text))) {
		return ErrNotFinite
	}
	return errSyntax
}

// parseExponent reads what follows the digits, which is nothing or such as e-7.
func parseExponent(text []byte) (int, error) {
	if len(text) == 0 {
		return 0, nil
	}
	if text[0] != 'e' && text[0] != 'E' {
		return 0, errSyntax
	}
	const bits = 24 // beyond the limits, and far from an overflow
	exponent, err := strconv.ParseInt(string(text[1:]), 10, bits)
	if errors.Is(err, strconv.ErrRange) {
		return 0, errTooLong
	}
	if err != nil {
		return 0, errSyntax
	}
	return int(exponent), nil
}

// maxPadding is how many zeros are written out, between the point and the digits,
// before an exponent takes their place.
const maxPadding = 20

// Append appends text from which ParseDecimal gives the same digits and exponent.
func (d Decimal) Append(dst []byte) []byte {
	if d.Negative {
		dst = append(dst, '-')
	}
	whole := len(d.Digits) + d.Exponent // how many digits come before the point
	switch {
	case d.Exponent == 0:
		return appendDigits(dst, d.Digits)
	case d.Exponent > 0 || whole < -maxPadding:
		dst = append(appendDigits(dst, d.Digits), 'e')
		return strconv.AppendInt(dst, int64(d.Exponent), 10)
	}
	point := max(whole, 0)
	dst = append(appendDigits(dst, d.Digits[:point]), '.')
	dst = appendZeros(dst, -whole)
	return append(dst, d.Digits[point:]...)
}

// AppendShortest appends the same text for all equal numbers: 1.5 for 1.50, and 1000 for 1e3.
func (d Decimal) AppendShortest(dst []byte) []byte {
	d = d.Reduced()
	if d.Exponent <= maxPadding {
		d = d.expanded()
	}
	return d.Append(dst)
}

func appendDigits(dst, digits []byte) []byte {
	if len(digits) == 0 {
		return append(dst, '0')
	}
	return append(dst, digits...)
}

func appendZeros(dst []byte, n int) []byte {
	for range n {
		dst = append(dst, '0')
	}
	return dst
}

// Reduced returns the same number without zeros at the end of its digits. Zero has
// no sign and no exponent then.
func (d Decimal) Reduced() Decimal {
	digits := bytes.TrimRight(d.Digits, "0")
	if len(digits) == 0 {
		return Decimal{}
	}
	return Decimal{Negative: d.Negative, Digits: digits, Exponent: d.Exponent + len(d.Digits) - len(digits)}
}

// expanded returns the same number with an exponent that is not positive.
func (d Decimal) expanded() Decimal {
	if len(d.Digits) > 0 {
		d.Digits = appendZeros(slices.Clip(d.Digits), d.Exponent)
	}
	d.Exponent = min(d.Exponent, 0)
	return d
}

// Coefficient returns the digits, with the sign, as an integer.
func (d Decimal) Coefficient() *big.Int {
	n := new(big.Int)
	if len(d.Digits) > 0 {
		n.SetString(string(d.Digits), 10)
	}
	if d.Negative {
		n.Neg(n)
	}
	return n
}

// Rat returns the same number as a fraction.
func (d Decimal) Rat() *big.Rat {
	if d.Exponent < 0 {
		return new(big.Rat).SetFrac(d.Coefficient(), powerOfTen(-d.Exponent))
	}
	n := d.Coefficient()
	return new(big.Rat).SetInt(n.Mul(n, powerOfTen(d.Exponent)))
}

func powerOfTen(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

func (d Decimal) integerText() ([]byte, error) {
	d = d.Reduced()
	if d.Exponent < 0 {
		return nil, errors.New("it is not a whole number")
	}
	return d.expanded().Append(nil), nil
}

// decimal19Text keeps to what udecimal parses, which has no exponent.
func (d Decimal) decimal19Text() ([]byte, error) {
	const maxScale, maxLength = 19, 200
	text := d.expanded().Append(nil)
	if d.Exponent < -maxScale || len(text) > maxLength {
		return nil, fmt.Errorf("a udecimal may have %d digits after the point, and %d characters in all", maxScale, maxLength)
	}
	return text, nil
}
