package tuple

import (
	"bytes"
	"encoding/binary"
	"math/big"

	"github.com/kvmap/kvmap/internal/format/number"
)

// The codes of exact numbers. Those of decimals lie on both sides of the integers', so
// that the terms of a fraction can be integers where they fit, and decimals beyond.
const (
	codeNegativeDecimal = 0x0b
	codeZeroDecimal     = 0x1d
	codePositiveDecimal = 0x1e
	codeFraction        = 0x1f

	// One of these ends a fraction. It stands for an infinite term.
	belowAllTerms = 0x00
	aboveAllTerms = 0xfe

	exponentBias = 1 << 15
	// decimalHeader is the size of a decimal's code and exponent.
	decimalHeader = 3
)

// AppendDecimal appends d. Equal numbers have the same bytes, whatever their scale.
// The first digit of d must lie less than 32,768 places from the point.
func AppendDecimal(dst []byte, d number.Decimal) []byte {
	d = d.Reduced()
	if len(d.Digits) == 0 {
		return append(dst, codeZeroDecimal)
	}
	start := len(dst)
	dst = append(dst, codePositiveDecimal)
	dst = binary.BigEndian.AppendUint16(dst, uint16(len(d.Digits)+d.Exponent+exponentBias))
	for i := 0; i < len(d.Digits); i += 2 {
		pair := 10 * (d.Digits[i] - '0')
		if i+1 < len(d.Digits) {
			pair += d.Digits[i+1] - '0'
		}
		dst = append(dst, pair+1) // 0 is for the end
	}
	dst = append(dst, 0)
	if d.Negative {
		dst[start] = codeNegativeDecimal
		complement(dst[start+1:]) // a greater magnitude sorts first
	}
	return dst
}

func complement(b []byte) {
	for i := range b {
		b[i] = ^b[i]
	}
}

// AppendFraction appends r as the terms of its continued fraction, a + 1/(b + 1/(c + …)).
// A greater b makes a smaller number, and a greater c a greater one, so every second
// term is negated.
func AppendFraction(dst []byte, r *big.Rat) []byte {
	dst = append(dst, codeFraction)
	numerator := new(big.Int).Set(r.Num())
	denominator := new(big.Int).Set(r.Denom())
	var term, remainder big.Int
	negated := false
	for denominator.Sign() != 0 {
		term.DivMod(numerator, denominator, &remainder)
		numerator.Set(denominator)
		denominator.Set(&remainder)
		if negated {
			term.Neg(&term)
		}
		negated = !negated
		if term.IsInt64() {
			dst = AppendInt(dst, term.Int64())
		} else {
			dst = AppendDecimal(dst, number.DecimalOf(&term))
		}
	}
	if negated {
		return append(dst, belowAllTerms)
	}
	return append(dst, aboveAllTerms)
}

func isDecimal(code byte) bool {
	return code == codeNegativeDecimal || code == codeZeroDecimal || code == codePositiveDecimal
}

// decimalSize is firstSize for a decimal.
func decimalSize(t []byte) int {
	var last byte
	switch t[0] {
	case codeZeroDecimal:
		return 1
	case codeNegativeDecimal:
		last = ^last
	}
	pairs := bytes.IndexByte(t[min(decimalHeader, len(t)):], last)
	if pairs <= 0 {
		return 0
	}
	return decimalHeader + pairs + 1
}

// fractionSize is firstSize for a fraction.
func fractionSize(t []byte) int {
	for size := 1; size < len(t); {
		code := t[size]
		if size > 1 && (code == belowAllTerms || code == aboveAllTerms) {
			return size + 1
		}
		if code < codeNegativeDecimal || code > codePositiveDecimal {
			return 0
		}
		term := firstSize(t[size:])
		if term == 0 {
			return 0
		}
		size += term
	}
	return 0
}

// readDecimal decodes one whole element.
func readDecimal(element []byte) (number.Decimal, error) {
	if element[0] == codeZeroDecimal {
		return number.Decimal{}, nil
	}
	d := number.Decimal{Negative: element[0] == codeNegativeDecimal}
	body := bytes.Clone(element[1 : len(element)-1])
	if d.Negative {
		complement(body)
	}
	for _, b := range body[2:] {
		pair := b - 1
		if pair > 99 {
			return number.Decimal{}, errMalformed
		}
		d.Digits = append(d.Digits, '0'+pair/10, '0'+pair%10)
	}
	if d.Digits[0] == '0' {
		return number.Decimal{}, errMalformed
	}
	d.Exponent = int(binary.BigEndian.Uint16(body)) - exponentBias - len(d.Digits)
	return d, nil
}

// readFraction decodes one whole element.
func readFraction(element []byte) (*big.Rat, error) {
	// Each term gives a closer fraction, from the two that came before it.
	numerators := [2]*big.Int{big.NewInt(0), big.NewInt(1)}
	denominators := [2]*big.Int{big.NewInt(1), big.NewInt(0)}
	terms := element[1 : len(element)-1]
	for i := 0; len(terms) > 0; i++ {
		size := firstSize(terms)
		term, err := readTerm(terms[:size])
		if err != nil {
			return nil, err
		}
		terms = terms[size:]
		if i%2 == 1 {
			term.Neg(term)
		}
		if i > 0 && term.Sign() <= 0 {
			return nil, errMalformed
		}
		numerators = withTerm(numerators, term)
		denominators = withTerm(denominators, term)
	}
	return new(big.Rat).SetFrac(numerators[1], denominators[1]), nil
}

func withTerm(last [2]*big.Int, term *big.Int) [2]*big.Int {
	next := new(big.Int).Mul(term, last[1])
	return [2]*big.Int{last[1], next.Add(next, last[0])}
}

func readTerm(element []byte) (*big.Int, error) {
	if isDecimal(element[0]) {
		d, err := readDecimal(element)
		if err != nil {
			return nil, err
		}
		return d.Rat().Num(), nil
	}
	e := readInteger(element[0] < intZero, element[1:])
	if e.Kind == Int {
		return big.NewInt(e.Int), nil
	}
	return new(big.Int).SetUint64(e.Uint), nil
}

// readNumber decodes one whole element, a decimal or a fraction, to its text.
func readNumber(element []byte) (Element, error) {
	if element[0] == codeFraction {
		r, err := readFraction(element)
		if err != nil {
			return Element{}, err
		}
		return Element{Kind: Number, Bytes: []byte(r.RatString())}, nil
	}
	d, err := readDecimal(element)
	if err != nil {
		return Element{}, err
	}
	return Element{Kind: Number, Bytes: d.AppendShortest(nil)}, nil
}
