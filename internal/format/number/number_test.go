package number_test

import (
	"math/big"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/internal/format/number"
	"github.com/kvmap/kvmap/internal/format/shape"
)

func TestBadTextIsRefusedWithItsCause(t *testing.T) {
	everywhere := map[string][]string{
		"not a number": {"", "-", ".", "1e", "e1", "1.2.3", "--1", "0x10", "1_000", " 1", "1,5", "1e1.5"},
		"NaN":          {"NaN", "-Inf", "+Infinity", "sNaN"},
		"10000 digits": {
			"1e10000", "1e-10001", "1e999999999", "1e-99999999999999999999",
			strings.Repeat("1", number.MaxDigits+1), strings.Repeat("9", 1<<22),
		},
	}
	refused := func(kind shape.Kind, text, cause string) {
		t.Helper()
		if _, err := number.Canonical(kind, []byte(text)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s %.30q: got %v, want %q", kind, text, err, cause)
		}
	}
	for kind := shape.Decimal; kind.Exact(); kind++ {
		for cause, texts := range everywhere {
			for _, text := range texts {
				refused(kind, text, cause)
			}
		}
	}
	refused(shape.Decimal, "1/3", "not a number")
	refused(shape.BigInt, "1.5", "whole")
	refused(shape.Decimal19, "1e-20", "19 digits")
	refused(shape.Decimal19, "1e200", "200 characters")
	refused(shape.Rational, "1/0", "zero")
	refused(shape.Rational, "1e9999/1e-9999", "10000 digits")
	refused(shape.BigFloat, "1@0", "bits")
	refused(shape.BigFloat, "1@32769", "bits")
	refused(shape.BigFloat, "0.123456789@8", "more digits")
}

func TestNumbersAtTheLimitsAreTaken(t *testing.T) {
	nines := strings.Repeat("9", number.MaxDigits)
	for kind, texts := range map[shape.Kind][]string{
		shape.Decimal:   {"1e9999", "-1e-10000", "0." + nines},
		shape.Decimal19: {nines[:180] + "." + nines[:19]},
		shape.BigInt:    {"-" + nines},
		shape.Rational:  {"-" + nines + "/" + nines[1:] + "8"},
		shape.BigFloat:  {"1e9999", "1e-9999", "0.5@32768"},
	} {
		for _, text := range texts {
			if got, err := number.Canonical(kind, []byte(text)); string(got) != text {
				t.Errorf("%s %.30q: got %.30q, %v", kind, text, got, err)
			}
		}
	}
}

// Powers of two are where the shortest digits can belong to another float.
func TestAFloatKeepsItsValueAndPrecision(t *testing.T) {
	floats := []*big.Float{new(big.Float), big.NewFloat(0), new(big.Float).Neg(big.NewFloat(0)), big.NewFloat(0.1)}
	for _, precision := range []uint{1, 2, 24, 53, 64, 200} {
		for exponent := -200; exponent <= 200; exponent++ {
			one := big.NewFloat(1).SetPrec(precision)
			floats = append(floats, one.SetMantExp(one, exponent))
		}
	}
	for _, f := range floats {
		text, err := number.FormatFloat(f)
		if err != nil {
			t.Fatal(err)
		}
		got, err := number.ParseFloat(text)
		if err != nil || got.Cmp(f) != 0 || got.Prec() != f.Prec() || got.Signbit() != f.Signbit() {
			t.Fatalf("%x with %d bits is %s, which gives %x, %v", f, f.Prec(), text, got, err)
		}
		if again, err := number.Canonical(shape.BigFloat, text); string(again) != string(text) {
			t.Fatalf("%s is taken as %s, %v", text, again, err)
		}
	}
}
