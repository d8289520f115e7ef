package reshape

import (
	"bytes"
	"math/big"
	"strconv"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/number"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// convertExact is convertScalar for two kinds of number, of which one or both are exact.
func convertExact(from, to shape.Kind, value []byte) []byte {
	// Between decimals the text carries over, and so keeps its scale.
	if text, _, err := msgp.ReadStringZC(value); err == nil && isDecimal(from) && isDecimal(to) {
		return encodeText(number.Canonical(to, text))
	}
	r := readRat(from, value)
	if r == nil {
		return nil
	}
	if to == shape.Rational {
		return encodeText(number.FormatRat(r))
	}
	if to.Exact() && to != shape.BigFloat {
		if from.Float() && !printsExactly(r) {
			return nil
		}
		// A stand-in that differs from r is beyond the limits, and so is refused.
		return encodeText(number.Canonical(to, number.StandIn(r).Append(nil)))
	}
	f := number.FloatOf(r)
	if back, _ := f.Rat(nil); back.Cmp(r) != 0 {
		return nil
	}
	if to == shape.BigFloat {
		return encodeText(number.FormatFloat(f))
	}
	return encodeExact(to, f)
}

// printsExactly reports whether the float r is the digits that Go prints for it. The float
// 19.99 is not, and nobody means the 50 digits that it really is.
func printsExactly(r *big.Rat) bool {
	f, _ := r.Float64()
	printed, _ := new(big.Rat).SetString(strconv.FormatFloat(f, 'e', -1, 64))
	return printed.Cmp(r) == 0
}

func isDecimal(k shape.Kind) bool { return k == shape.Decimal || k == shape.Decimal19 }

func encodeText(text []byte, err error) []byte {
	if err != nil {
		return nil
	}
	return msgp.AppendStringFromBytes(nil, text)
}

// readRat returns a number of any kind as a fraction, or nil if it is not finite.
func readRat(kind shape.Kind, value []byte) *big.Rat {
	if text, _, err := msgp.ReadStringZC(value); err == nil {
		r, _ := number.Value(kind, text)
		return r
	}
	if n, _, err := msgp.ReadInt64Bytes(value); err == nil {
		return new(big.Rat).SetInt64(n)
	}
	if n, _, err := msgp.ReadUint64Bytes(value); err == nil {
		return new(big.Rat).SetUint64(n)
	}
	if f, _, err := msgp.ReadFloat64Bytes(value); err == nil {
		return new(big.Rat).SetFloat64(f)
	}
	return nil
}

// isExactZero reports whether a value of an exact kind is zero, at any scale.
func isExactZero(t *shape.Type, value []byte) bool {
	encoded, err := doc.AppendTuple(nil, t, value)
	return err == nil && bytes.Equal(encoded, doc.ZeroTuple(t))
}
