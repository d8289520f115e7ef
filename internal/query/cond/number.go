package cond

import (
	"math"
	"math/big"
	"reflect"
	"strconv"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/number"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/numeric"
)

// appendNumber appends v, which may be a number of any type, for a field of an exact kind.
func appendNumber(dst []byte, v reflect.Value, field shape.Kind) ([]byte, error) {
	kind, text, err := numberText(v, field)
	if err != nil {
		return nil, invalid("cannot compare it with this %s: %w", v.Type(), errs.Private(err))
	}
	if kind == 0 {
		return nil, invalid("cannot compare it with the %s %v: it needs a number", v.Type(), errs.PrivateValue(errs.Brief(v.Interface())))
	}
	return doc.AppendNumberTuple(dst, field, kind, text)
}

// numberText returns v as the text of some exact kind, or a kind of 0 if v is no number.
//
// A float stands for the digits that Go prints, so that 19.99 finds the decimal 19.99.
// Only for a big.Float, which is binary too, does it stand for its bits.
func numberText(v reflect.Value, field shape.Kind) (kind shape.Kind, text []byte, err error) {
	switch {
	case v.CanInt():
		return shape.Decimal, strconv.AppendInt(nil, v.Int(), 10), nil
	case v.CanUint():
		return shape.Decimal, strconv.AppendUint(nil, v.Uint(), 10), nil
	case v.CanFloat() && (math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0)):
		return 0, nil, number.ErrNotFinite
	case v.CanFloat() && field == shape.BigFloat:
		text, err = number.FormatFloat(big.NewFloat(v.Float()))
		return field, text, err
	case v.CanFloat():
		return shape.Decimal, strconv.AppendFloat(nil, v.Float(), 'e', -1, v.Type().Bits()), nil
	case v.Kind() == reflect.String:
		text, err = number.Canonical(field, []byte(v.String()))
		return field, text, err
	}
	kind = numeric.KindOf(v.Type())
	if kind == 0 {
		return 0, nil, nil
	}
	text, err = numeric.Text(v)
	return kind, text, err
}
