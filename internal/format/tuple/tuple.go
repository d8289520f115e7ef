// Package tuple encodes keys so that their bytes sort as their values do.
//
// A tuple is its elements, one after another. Each begins with a type code.
// docs/format.md specifies the bytes.
package tuple

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"time"
)

// The type codes. An integer's code is intZero plus or minus its length.
const (
	codeNil    = 0x00
	codeBytes  = 0x01
	codeString = 0x02
	intZero    = 0x14
	codeFloat  = 0x21
	codeFalse  = 0x26
	codeTrue   = 0x27
	codeTime   = 0x40
	codeAddr   = 0x41

	// A zero byte ends a string or bytes, unless escape follows it. No element
	// begins with escape, so the two cases cannot be confused.
	escape  = 0xff
	signBit = 1 << 63
)

// AppendNil appends the element that sorts before all others.
func AppendNil(dst []byte) []byte { return append(dst, codeNil) }

// IsNil reports whether a tuple begins with nil.
func IsNil(t []byte) bool { return len(t) > 0 && t[0] == codeNil }

// AppendBool appends v; false sorts first.
func AppendBool(dst []byte, v bool) []byte {
	if v {
		return append(dst, codeTrue)
	}
	return append(dst, codeFalse)
}

// AppendUint appends v. Signed and unsigned integers of equal value have the
// same bytes, so a field can be widened without touching its keys.
func AppendUint(dst []byte, v uint64) []byte {
	n := (bits.Len64(v) + 7) / 8
	return appendLow(append(dst, byte(intZero+n)), v, n)
}

// AppendInt appends v.
func AppendInt(dst []byte, v int64) []byte {
	if v >= 0 {
		return AppendUint(dst, uint64(v))
	}
	magnitude := -uint64(v)
	n := (bits.Len64(magnitude) + 7) / 8
	// The bits are inverted so that a greater magnitude sorts first.
	return appendLow(append(dst, byte(intZero-n)), ^magnitude, n)
}

// appendLow appends the n low bytes of v, the most significant first.
func appendLow(dst []byte, v uint64, n int) []byte {
	for ; n > 0; n-- {
		dst = append(dst, byte(v>>(8*(n-1))))
	}
	return dst
}

// AppendFloat appends v. Both zeros are one value, and so is every NaN, which
// sorts before negative infinity.
func AppendFloat(dst []byte, v float64) []byte {
	u := math.Float64bits(v)
	switch {
	case math.IsNaN(v):
		u = 0
	case v < 0:
		u = ^u // a greater magnitude sorts first
	default:
		u |= signBit // after every negative number
	}
	return binary.BigEndian.AppendUint64(append(dst, codeFloat), u)
}

// AppendTime appends the instant of v, without its zone.
func AppendTime(dst []byte, v time.Time) []byte {
	dst = binary.BigEndian.AppendUint64(append(dst, codeTime), uint64(v.Unix())^signBit)
	return binary.BigEndian.AppendUint32(dst, uint32(v.Nanosecond()))
}

// AppendString appends v as a string, which need not be UTF-8.
func AppendString(dst, v []byte) []byte { return appendEscaped(append(dst, codeString), v) }

// AppendBytes appends v as bytes.
func AppendBytes(dst, v []byte) []byte { return appendEscaped(append(dst, codeBytes), v) }

// appendEscaped appends v with escape after each of its zero bytes, and a final zero.
func appendEscaped(dst, v []byte) []byte {
	for {
		i := bytes.IndexByte(v, 0)
		if i < 0 {
			return append(append(dst, v...), 0)
		}
		dst = append(append(dst, v[:i]...), 0, escape)
		v = v[i+1:]
	}
}

// After returns a bound that is greater than every tuple that begins with the
// elements of t, and less than every other tuple that is greater than t.
func After(t []byte) []byte { return AppendAfter(slices.Clip(t)) }

// AppendAfter is like After, but may use the spare capacity of t.
func AppendAfter(t []byte) []byte { return append(t, escape) }

// PrefixBounds takes one encoded string or bytes element, and returns the range of
// the elements whose text has its text as a prefix. The end is exclusive.
func PrefixBounds(e []byte) (start, end []byte) {
	start = e[: len(e)-1 : len(e)-1] // without the final zero
	end = slices.Clone(start)
	for end[len(end)-1] == 0xff { // stops at the type code, if not before
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return start, end
}
