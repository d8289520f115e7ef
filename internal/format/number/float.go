package number

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"
	"strconv"
)

// defaultPrecision is that of a float64, and of text that states none.
const defaultPrecision = 53

var errPrecision = fmt.Errorf("a big.Float may have from 1 to %d bits of precision", MaxPrecision)

// ParseFloat reads the text of a BigFloat: the float that is nearest to the digits,
// among those with the precision after the @. A bare 0 is the zero big.Float, which has none.
func ParseFloat(text []byte) (*big.Float, error) {
	d, precision, err := splitFloat(text)
	if err != nil {
		return nil, err
	}
	if precision == 0 && len(d.Digits) > 0 {
		precision = defaultPrecision
	}
	return d.nearestFloat(precision), nil
}

// splitFloat returns a precision of 0 if the text states none.
func splitFloat(text []byte) (d Decimal, precision uint, err error) {
	digits, bits, stated := bytes.Cut(text, []byte("@"))
	d, err = ParseDecimal(nil, digits)
	if err != nil || !stated {
		return d, 0, err
	}
	n, err := strconv.ParseUint(string(bits), 10, 32)
	if err != nil || n == 0 || n > MaxPrecision {
		return Decimal{}, 0, errPrecision
	}
	return d, uint(n), nil
}

// nearestFloat goes by way of a fraction, since big.Float's own parser may round twice.
func (d Decimal) nearestFloat(precision uint) *big.Float {
	f := new(big.Float).SetPrec(precision)
	switch {
	case len(d.Digits) > 0:
		f.SetRat(d.Rat())
	case d.Negative:
		f.Neg(f)
	}
	return f
}

// FormatFloat returns the text of a BigFloat, from which ParseFloat gives the same
// value and precision.
func FormatFloat(f *big.Float) ([]byte, error) {
	d, err := floatDigits(f)
	if err != nil {
		return nil, err
	}
	text := d.AppendShortest(nil)
	if f.Sign() == 0 && f.Signbit() {
		text = []byte("-0")
	}
	if f.Prec() == 0 || f.Prec() == defaultPrecision && f.Sign() != 0 {
		return text, nil
	}
	return fmt.Appendf(text, "@%d", f.Prec()), nil
}

// floatDigits returns few digits to which f is the nearest float of its precision.
func floatDigits(f *big.Float) (Decimal, error) {
	exponent := f.MantExp(nil)
	switch {
	case f.IsInf():
		return Decimal{}, ErrNotFinite
	case f.Prec() > MaxPrecision:
		return Decimal{}, errPrecision
	case exponent > maxBits || exponent < -maxBits:
		return Decimal{}, errTooLong
	}
	d, err := ParseDecimal(nil, f.Append(nil, 'e', -1))
	if err != nil || d.nearestFloat(f.Prec()).Cmp(f) == 0 {
		return d, err
	}
	// Floats lie closer together just below a power of two, which big.Float's shortest
	// form does not allow for. A bit is worth less than 0.302 digits.
	return ParseDecimal(nil, f.Append(nil, 'e', int(f.Prec())*302/1000+1))
}

// canonicalFloat drops none of the digits that it is given. If the text states no
// precision, and the default is too little for them, it takes more.
func canonicalFloat(text []byte) ([]byte, error) {
	given, stated, err := splitFloat(text)
	if err != nil {
		return nil, err
	}
	f, err := ParseFloat(text)
	if err != nil {
		return nil, err
	}
	shown, err := floatDigits(f)
	if err != nil {
		return nil, err
	}
	exact, _ := f.Rat(nil)
	if want := given.Rat(); want.Cmp(shown.Rat()) == 0 || want.Cmp(exact) == 0 {
		return FormatFloat(f)
	}
	if stated != 0 {
		return nil, errors.New("it has more digits than its precision holds")
	}
	const bitsPerDigit, leastPrecision = 4, 64
	return FormatFloat(given.nearestFloat(uint(max(bitsPerDigit*len(given.Digits), leastPrecision))))
}

// FloatOf returns r as a float with enough precision, if its denominator is a power of two.
func FloatOf(r *big.Rat) *big.Float {
	f := new(big.Float).SetRat(r)
	return f.SetPrec(max(f.MinPrec(), defaultPrecision))
}
