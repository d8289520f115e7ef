// Package numeric converts decimals and math/big's numbers to and from the text of
// package number. It knows the decimal types by their names and methods, so that kvmap
// imports none of their modules.
package numeric

import (
	"encoding"
	"errors"
	"math/big"
	"reflect"

	"github.com/kvmap/kvmap/internal/format/number"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// The methods that are used of each decimal type. All of them parse text.
type (
	shopspringDecimal interface {
		encoding.TextUnmarshaler
		Coefficient() *big.Int
		Exponent() int32
	}
	apdDecimal interface {
		encoding.TextUnmarshaler
		Decompose(buffer []byte) (form byte, negative bool, coefficient []byte, exponent int32)
	}
	uDecimal interface {
		encoding.TextUnmarshaler
		PrecUint() uint8
		StringFixed(scale uint8) string
	}
)

type knownType struct {
	kind shape.Kind
	// pointer is what a pointer to the type must be assignable to.
	pointer reflect.Type
}

var known = map[[2]string]knownType{
	{"github.com/shopspring/decimal", "Decimal"}: {shape.Decimal, reflect.TypeFor[shopspringDecimal]()},
	{"github.com/cockroachdb/apd/v3", "Decimal"}: {shape.Decimal, reflect.TypeFor[apdDecimal]()},
	{"github.com/quagmt/udecimal", "Decimal"}:    {shape.Decimal19, reflect.TypeFor[uDecimal]()},
	{"math/big", "Int"}:                          {shape.BigInt, reflect.TypeFor[*big.Int]()},
	{"math/big", "Rat"}:                          {shape.Rational, reflect.TypeFor[*big.Rat]()},
	{"math/big", "Float"}:                        {shape.BigFloat, reflect.TypeFor[*big.Float]()},
}

// KindOf returns the exact kind that t is stored as, or 0 if t is none of these types.
func KindOf(t reflect.Type) shape.Kind {
	k, found := known[[2]string{t.PkgPath(), t.Name()}]
	if !found || !reflect.PointerTo(t).AssignableTo(k.pointer) {
		return 0
	}
	return k.kind
}

// Text returns the stored text of v, whose type has a kind.
func Text(v reflect.Value) ([]byte, error) {
	if !v.CanAddr() {
		copied := reflect.New(v.Type()).Elem()
		copied.Set(v)
		v = copied
	}
	switch n := v.Addr().Interface().(type) {
	case shopspringDecimal:
		return decimalText(n.Coefficient(), n.Exponent())
	case apdDecimal:
		return apdText(n)
	case uDecimal:
		return number.Canonical(shape.Decimal19, []byte(n.StringFixed(n.PrecUint())))
	case *big.Int:
		return decimalText(n, 0)
	case *big.Rat:
		return number.FormatRat(n)
	default:
		return number.FormatFloat(n.(*big.Float))
	}
}

func decimalText(coefficient *big.Int, exponent int32) ([]byte, error) {
	d, err := number.NewDecimal(coefficient, int(exponent))
	if err != nil {
		return nil, err
	}
	return d.Append(nil), nil
}

func apdText(n apdDecimal) ([]byte, error) {
	const finite = 0
	form, negative, coefficient, exponent := n.Decompose(nil)
	if form != finite {
		return nil, number.ErrNotFinite
	}
	d, err := number.NewDecimal(new(big.Int).SetBytes(coefficient), int(exponent))
	if err != nil {
		return nil, err
	}
	d.Negative = negative
	return d.Append(nil), nil
}

// Set gives v the number of a stored text. V is zero and addressable, and its type has that kind.
func Set(v reflect.Value, kind shape.Kind, text []byte) error {
	if string(text) == number.Zero {
		return nil
	}
	switch n := v.Addr().Interface().(type) {
	case *big.Float:
		f, err := number.ParseFloat(text)
		if err != nil {
			return err
		}
		n.Set(f) // n has no precision yet, and so takes that of f
		return nil
	case *big.Rat:
		r, err := number.Value(kind, text)
		if err != nil {
			return err
		}
		n.Set(r)
		return nil
	default:
		return unmarshal(n.(encoding.TextUnmarshaler), kind, text)
	}
}

// unmarshal gives a type's own parser only text that is within the limits.
func unmarshal(n encoding.TextUnmarshaler, kind shape.Kind, text []byte) error {
	text, err := number.Canonical(kind, text)
	if err != nil {
		return err
	}
	if err := n.UnmarshalText(text); err != nil {
		return err
	}
	if u, ok := n.(uDecimal); ok && !sameNumber(text, []byte(u.StringFixed(u.PrecUint()))) {
		return errors.New("udecimal dropped some of its digits: raise SetDefaultPrecision")
	}
	return nil
}

// sameNumber compares two decimals that are known to be well formed.
func sameNumber(a, b []byte) bool {
	if string(a) == string(b) {
		return true
	}
	x, _ := number.ParseDecimal(nil, a)
	y, _ := number.ParseDecimal(nil, b)
	return string(x.AppendShortest(nil)) == string(y.AppendShortest(nil))
}
