package number

import (
	"bytes"
	"errors"
	"math/big"
)

// parseRat reads a decimal, or two with a slash between them.
func parseRat(text []byte) (*big.Rat, error) {
	above, below, isFraction := bytes.Cut(text, []byte("/"))
	numerator, err := ParseDecimal(nil, above)
	if err != nil {
		return nil, err
	}
	r := numerator.Rat()
	if !isFraction {
		return r, nil
	}
	denominator, err := ParseDecimal(nil, below)
	if err != nil {
		return nil, err
	}
	if len(denominator.Digits) == 0 {
		return nil, errors.New("the denominator is zero")
	}
	return r.Quo(r, denominator.Rat()), nil
}

// FormatRat returns the text of a Rational. The limits apply to each of its two parts.
func FormatRat(r *big.Rat) ([]byte, error) {
	numerator, err := NewDecimal(r.Num(), 0)
	if err != nil {
		return nil, err
	}
	text := numerator.Append(nil)
	if r.IsInt() {
		return text, nil
	}
	denominator, err := NewDecimal(r.Denom(), 0)
	if err != nil {
		return nil, err
	}
	return denominator.Append(append(text, '/')), nil
}

// StandIn returns a decimal that every Decimal within the limits compares with as it
// does with r. That is r itself if it has few enough places. Otherwise it is r cut off
// after the last place that a Decimal can have, with one more digit that is not zero.
func StandIn(r *big.Rat) Decimal {
	if places, exact := r.FloatPrec(); exact && places <= MaxDigits {
		return truncate(r, places)
	}
	d := truncate(r, MaxDigits)
	d.Digits = append(d.Digits, '1')
	d.Exponent--
	return d
}

func truncate(r *big.Rat, places int) Decimal {
	n := powerOfTen(places)
	n.Mul(n, r.Num())
	d := DecimalOf(n.Quo(n, r.Denom()))
	d.Negative = r.Sign() < 0
	d.Exponent = -places
	return d
}
