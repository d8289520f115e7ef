// Package number reads and writes exact numbers, which a document holds as text:
// 1.50 for a decimal, 1/3 for a rational, and 0.1@200 for a float with 200 bits.
// docs/format.md specifies the text.
//
// ParseDecimal and Value give what a document holds without loss, for arithmetic.
// Every function checks the limits before it does work that grows with the number.
package number

import (
	"errors"
	"fmt"
	"math/big"

	"github.com/kvmap/kvmap/internal/format/shape"
)

// The limits on a number.
const (
	// MaxDigits bounds how many digits a number has, and how far from the point they lie.
	MaxDigits = 10_000
	// MaxPrecision bounds the bits of a BigFloat.
	MaxPrecision = 32_768

	// maxBits is a little more than MaxDigits digits need.
	maxBits = MaxDigits * 10 / 3
	// maxText is more than the longest text of any number, which is a fraction's.
	maxText = 2*MaxDigits + 16
)

// Zero is the text of the zero value, for every kind.
const Zero = "0"

// The errors leave the number out, since it may be very long. Callers give them a class.
var (
	// ErrNotFinite is the error for NaN and the infinities.
	ErrNotFinite = errors.New("NaN and infinity are not numbers that can be stored or compared")

	errSyntax  = errors.New("it is not a number: write digits, such as 12.50")
	errTooLong = fmt.Errorf("a number may have %d digits, none of them more than %[1]d places from the point", MaxDigits)
)

// Canonical returns the text that a document holds for a number of some kind. It
// takes any spelling, and refuses a number that the kind's Go types cannot hold.
func Canonical(kind shape.Kind, text []byte) ([]byte, error) {
	switch kind {
	case shape.Rational:
		r, err := parseRat(text)
		if err != nil {
			return nil, err
		}
		return FormatRat(r)
	case shape.BigFloat:
		return canonicalFloat(text)
	}
	d, err := ParseDecimal(nil, text)
	if err != nil {
		return nil, err
	}
	switch kind {
	case shape.BigInt:
		return d.integerText()
	case shape.Decimal19:
		return d.decimal19Text()
	}
	return d.Append(nil), nil
}

// Value returns exactly the number that a document's text stands for.
func Value(kind shape.Kind, text []byte) (*big.Rat, error) {
	if kind != shape.BigFloat {
		return parseRat(text)
	}
	f, err := ParseFloat(text)
	if err != nil {
		return nil, err
	}
	r, _ := f.Rat(nil)
	return r, nil
}
