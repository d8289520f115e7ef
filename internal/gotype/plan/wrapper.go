package plan

import (
	"reflect"

	"github.com/kvmap/kvmap/internal/gotype/nullable"
)

// wrapperConversion stores a value with a Valid flag as a pointer to what it holds.
func wrapperConversion(t reflect.Type) *Conversion {
	w := nullable.Of(t)
	if w == nil {
		return nil
	}
	return &Conversion{
		Stored:  reflect.PointerTo(w.Value),
		wrapper: w,
		To: func(pointer, wrapper reflect.Value) error {
			if !w.Valid(wrapper) {
				return w.CheckNull(wrapper)
			}
			value, err := w.Get(wrapper)
			if err != nil {
				return err
			}
			pointer.Set(value.Addr())
			return nil
		},
		From: func(wrapper, pointer reflect.Value) error {
			if !pointer.IsNil() {
				w.Set(wrapper, pointer.Elem())
			}
			return nil
		},
	}
}
