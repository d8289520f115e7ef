package plan

import (
	"reflect"

	"github.com/kvmap/kvmap/internal/gotype/numeric"
)

// numberConversion stores a decimal, or one of math/big's numbers, as its text.
func numberConversion(t reflect.Type) *Conversion {
	kind := numeric.KindOf(t)
	if kind == 0 {
		return nil
	}
	return &Conversion{
		Stored: reflect.TypeFor[string](),
		Kind:   kind,
		To: func(stored, value reflect.Value) error {
			text, err := numeric.Text(value)
			if err != nil {
				return err
			}
			stored.SetString(string(text))
			return nil
		},
		From: func(value, stored reflect.Value) error {
			return numeric.Set(value, kind, []byte(stored.String()))
		},
	}
}
