package doc

import (
	"math/big"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/number"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/format/tuple"
)

// sortsAsFraction reports whether the tuple element of an exact kind is a fraction, and not a decimal.
func sortsAsFraction(kind shape.Kind) bool { return kind == shape.Rational || kind == shape.BigFloat }

// appendNumberTuple appends the tuple element for the value, of an exact kind, at the start of b.
func appendNumberTuple(dst []byte, kind shape.Kind, b []byte) ([]byte, error) {
	text, _, err := msgp.ReadStringZC(b)
	if err != nil {
		return nil, err
	}
	return AppendNumberTuple(dst, kind, kind, text)
}

// AppendNumberTuple appends the tuple element by which a number compares with the values
// of a field. The number is given as the text of some kind, which need not be the field's.
func AppendNumberTuple(dst []byte, field, given shape.Kind, text []byte) ([]byte, error) {
	if !sortsAsFraction(field) && !sortsAsFraction(given) {
		var buffer [40]byte
		d, err := number.ParseDecimal(buffer[:], text)
		if err != nil {
			return nil, err
		}
		return tuple.AppendDecimal(dst, d), nil
	}
	r, err := number.Value(given, text)
	if err != nil {
		return nil, err
	}
	if sortsAsFraction(field) {
		return tuple.AppendFraction(dst, r), nil
	}
	return tuple.AppendDecimal(dst, number.StandIn(r)), nil
}

// appendNumberElement appends a tuple's number in msgpack. A tuple has no scale or
// precision, so the value gets the least that holds it.
func appendNumberElement(dst []byte, kind shape.Kind, e tuple.Element) ([]byte, error) {
	text, err := elementText(kind, e.Bytes)
	if err != nil {
		return nil, errs.New(errs.ErrCorrupt, "damaged key: %w", err)
	}
	return msgp.AppendStringFromBytes(dst, text), nil
}

func elementText(kind shape.Kind, text []byte) ([]byte, error) {
	if r := new(big.Rat); kind == shape.BigFloat && r.UnmarshalText(text) == nil {
		return number.FormatFloat(number.FloatOf(r))
	}
	return number.Canonical(kind, text)
}

// normalizeNumber keeps the scale, and refuses text that is no number of type t.
func normalizeNumber(dst []byte, t *shape.Type, b []byte) ([]byte, error) {
	text, _, err := msgp.ReadStringZC(b)
	if err != nil {
		return nil, Mismatch(b, t)
	}
	text, err = number.Canonical(t.Kind, text)
	if err != nil {
		return nil, Mismatch(b, t)
	}
	return msgp.AppendStringFromBytes(dst, text), nil
}
