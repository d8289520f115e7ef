package tuple

import (
	"bytes"
	"encoding/binary"
	"math"
	"time"

	"github.com/kvmap/kvmap/internal/errs"
)

var errMalformed = errs.New(errs.ErrCorrupt, "damaged key")

// Kind is what an Element holds.
type Kind uint8

// The kinds of element. An integer is a Uint unless it is negative.
const (
	Nil Kind = iota
	Bytes
	String
	Int
	Uint
	Float
	Bool
	Time
	Number // a decimal or a fraction
)

// Element is one decoded element. Kind says which other field is set.
type Element struct {
	Kind  Kind
	Bool  bool
	Int   int64
	Uint  uint64
	Float float64
	Bytes []byte // also for a String, and the text of a Number
	Time  time.Time
}

// Value returns what the element holds, for use in an error message.
func (e Element) Value() any {
	switch e.Kind {
	case Bytes:
		return e.Bytes
	case String, Number:
		return string(e.Bytes)
	case Int:
		return e.Int
	case Uint:
		return e.Uint
	case Float:
		return e.Float
	case Bool:
		return e.Bool
	case Time:
		return e.Time
	}
	return nil
}

// Skip returns what follows the first n elements of t.
func Skip(t []byte, n int) ([]byte, error) {
	for ; n > 0; n-- {
		size := firstSize(t)
		if size == 0 || size > len(t) {
			return nil, errMalformed
		}
		t = t[size:]
	}
	return t, nil
}

// firstSize returns the length of the first element, or 0 if there is none.
func firstSize(t []byte) int {
	if len(t) == 0 {
		return 0
	}
	switch code := int(t[0]); {
	case code >= intZero-8 && code <= intZero+8:
		return 1 + max(code-intZero, intZero-code)
	case code == codeBytes || code == codeString || code == codeAddr:
		return escapedSize(t)
	case code == codeTime:
		return 1 + 8 + 4 // the code, seconds and nanoseconds
	case isDecimal(t[0]):
		return decimalSize(t)
	case code == codeFraction:
		return fractionSize(t)
	case code == codeFloat:
		return 1 + 8
	case code == codeNil || code == codeFalse || code == codeTrue:
		return 1
	}
	return 0
}

// escapedSize returns the length of the string or bytes element at the start of t,
// or 0 if its final zero is missing.
func escapedSize(t []byte) int {
	for size := 1; ; size++ {
		i := bytes.IndexByte(t[size:], 0)
		if i < 0 {
			return 0
		}
		size += i + 1
		if size == len(t) || t[size] != escape {
			return size
		}
	}
}

// Next decodes the first element of t and returns what follows it.
func Next(t []byte) (e Element, rest []byte, err error) {
	if rest, err = Skip(t, 1); err != nil {
		return e, nil, err
	}
	code := t[0]
	body := t[1 : len(t)-len(rest)]
	switch code {
	case codeNil:
	case codeFalse, codeTrue:
		e = Element{Kind: Bool, Bool: code == codeTrue}
	case codeBytes:
		e = Element{Kind: Bytes, Bytes: unescape(body)}
	case codeString:
		e = Element{Kind: String, Bytes: unescape(body)}
	case codeAddr:
		if e, err = readAddr(unescape(body)); err != nil {
			return Element{}, nil, err
		}
	case codeFloat:
		e = Element{Kind: Float, Float: readFloat(body)}
	case codeNegativeDecimal, codeZeroDecimal, codePositiveDecimal, codeFraction:
		if e, err = readNumber(t[:len(t)-len(rest)]); err != nil {
			return Element{}, nil, err
		}
	case codeTime:
		seconds := binary.BigEndian.Uint64(body) ^ signBit
		nanos := binary.BigEndian.Uint32(body[8:])
		e = Element{Kind: Time, Time: time.Unix(int64(seconds), int64(nanos)).UTC()}
	default:
		e = readInteger(code < intZero, body)
		if e.Kind == Int && e.Int >= 0 { // a negative zero, or beyond int64
			return Element{}, nil, errMalformed
		}
	}
	return e, rest, nil
}

func unescape(body []byte) []byte {
	return bytes.ReplaceAll(body[:len(body)-1], []byte{0, escape}, []byte{0})
}

func readFloat(body []byte) float64 {
	u := binary.BigEndian.Uint64(body)
	if u&signBit != 0 {
		return math.Float64frombits(u &^ signBit)
	}
	return math.Float64frombits(^u)
}

func readInteger(negative bool, body []byte) Element {
	var magnitude uint64
	for _, b := range body {
		if negative {
			b = ^b
		}
		magnitude = magnitude<<8 | uint64(b)
	}
	if negative {
		return Element{Kind: Int, Int: int64(-magnitude)}
	}
	return Element{Kind: Uint, Uint: magnitude}
}
