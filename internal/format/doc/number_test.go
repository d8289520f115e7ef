package doc_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/number"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/format/tuple"
)

var exactKinds = []shape.Kind{shape.Decimal, shape.Decimal19, shape.BigInt, shape.Rational, shape.BigFloat}

func numberTuple(t *testing.T, kind shape.Kind, text string) []byte {
	t.Helper()
	encoded, err := doc.AppendTuple(nil, &shape.Type{Kind: kind}, msgp.AppendString(nil, text))
	if err != nil {
		t.Fatalf("%s %s: %v", kind, text, err)
	}
	return encoded
}

func TestNumberVectors(t *testing.T) {
	vectors, err := os.ReadFile("testdata/numbers.txt")
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range strings.Split(strings.TrimSpace(string(vectors)), "\n")[1:] {
		columns := strings.Fields(line)
		var kind shape.Kind
		if err := kind.UnmarshalText([]byte(columns[0])); err != nil {
			t.Fatal(err)
		}
		if text, err := number.Canonical(kind, []byte(columns[1])); string(text) != columns[2] {
			t.Errorf("%s: stored as %s, %v", line, text, err)
		}
		if got := fmt.Sprintf("%x", numberTuple(t, kind, columns[2])); got != columns[3] {
			t.Errorf("%s: the tuple is %s", line, got)
		}
	}
}

// sample is the text of a number, and its value as math/big alone works it out.
type sample struct {
	text  string
	value *big.Rat
}

// drawDigits favours 0 and 9, so that numbers are often equal or share their first digits.
func drawDigits(dice *rand.Rand) string {
	digits := make([]byte, 1+dice.IntN([]int{2, 4, 45}[dice.IntN(3)]))
	for i := range digits {
		digits[i] = "000199952"[dice.IntN(9)]
	}
	return string(digits)
}

func drawNumber(t *testing.T, dice *rand.Rand, kind shape.Kind) sample {
	text := []string{"", "-"}[dice.IntN(2)] + drawDigits(dice)
	value, _ := new(big.Rat).SetString(text + ".0")
	switch kind {
	case shape.Decimal, shape.Decimal19:
		exponent := dice.IntN(7) - 4
		if kind == shape.Decimal && dice.IntN(8) == 0 {
			exponent *= 200
		}
		text = fmt.Sprintf("%se%d", text, exponent)
		value.SetString(text)
	case shape.Rational, shape.BigFloat:
		denominator, _ := new(big.Rat).SetString(drawDigits(dice) + "1.0")
		text = value.Quo(value, denominator).String()
	}
	stored, err := number.Canonical(kind, []byte(text))
	if kind == shape.BigFloat {
		f := new(big.Float).SetPrec([]uint{3, 24, 53, 200}[dice.IntN(4)]).SetRat(value)
		value, _ = f.Rat(nil)
		stored, err = number.FormatFloat(f)
	}
	if err != nil {
		t.Fatalf("%s %s: %v", kind, text, err)
	}
	return sample{string(stored), value}
}

func TestEncodedNumbersSortAsTheNumbersDo(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	for _, kind := range exactKinds {
		samples := make([]sample, 1500)
		for i := range samples {
			samples[i] = drawNumber(t, dice, kind)
		}
		slices.SortFunc(samples, func(a, b sample) int { return a.value.Cmp(b.value) })
		for i, b := range samples[1:] {
			a := samples[i]
			x := numberTuple(t, kind, a.text)
			y := numberTuple(t, kind, b.text)
			order := a.value.Cmp(b.value)
			// What follows an element must not change the order.
			if bytes.Compare(x, y) != order || order < 0 && bytes.Compare(tuple.After(x), y) >= 0 {
				t.Fatalf("%s: %s is %x, and %s is %x", kind, a.text, x, b.text, y)
			}
		}
	}
}

func TestANumberComparesWithAFieldOfAnyKind(t *testing.T) {
	dice := rand.New(rand.NewPCG(3, 4))
	for _, field := range exactKinds {
		for _, given := range exactKinds {
			for range 40 {
				a := drawNumber(t, dice, field)
				b := drawNumber(t, dice, given)
				operand, err := doc.AppendNumberTuple(nil, field, given, []byte(b.text))
				if err != nil || bytes.Compare(numberTuple(t, field, a.text), operand) != a.value.Cmp(b.value) {
					t.Fatalf("the %s %s and the %s %s compare wrongly: %v", field, a.text, given, b.text, err)
				}
			}
		}
	}

	third, err := doc.AppendNumberTuple(nil, shape.Decimal, shape.Rational, []byte("1/3"))
	below := numberTuple(t, shape.Decimal, "0."+strings.Repeat("3", number.MaxDigits))
	above := numberTuple(t, shape.Decimal, "0."+strings.Repeat("3", number.MaxDigits-1)+"4")
	if err != nil || bytes.Compare(below, third) >= 0 || bytes.Compare(third, above) >= 0 {
		t.Fatalf("a third does not lie between its nearest decimals: %v", err)
	}
}

func TestANumberComesBackFromItsTuple(t *testing.T) {
	dice := rand.New(rand.NewPCG(5, 6))
	for _, kind := range exactKinds {
		for range 200 {
			s := drawNumber(t, dice, kind)
			encoded := numberTuple(t, kind, s.text)
			value, rest, err := doc.FromTuple(nil, &shape.Type{Kind: kind}, tuple.AppendNil(encoded))
			text, _, _ := msgp.ReadStringZC(value)
			got, valueErr := number.Value(kind, text)
			if err := cmp.Or(err, valueErr); err != nil || len(rest) != 1 || got.Cmp(s.value) != 0 {
				t.Fatalf("the %s %s came back as %s, %v", kind, s.text, text, err)
			}
			for size := range encoded {
				if _, _, err := tuple.Next(encoded[:size]); !errors.Is(err, errs.ErrCorrupt) {
					t.Fatalf("%x, cut to %d bytes: got %v", encoded, size, err)
				}
			}
		}
	}
}

func TestADecimalBecomesATupleWithoutAllocating(t *testing.T) {
	decimal := &shape.Type{Kind: shape.Decimal}
	value := msgp.AppendString(nil, "-1234.50")
	buffer := make([]byte, 0, 32)
	if n := testing.AllocsPerRun(10, func() { _, _ = doc.AppendTuple(buffer, decimal, value) }); n > 0 {
		t.Fatalf("it takes %v allocations", n)
	}
}
