package plan

import (
	"errors"
	"reflect"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/mem"
)

// Source returns the plan and the address for the argument of a codec's Marshal,
// which is a value or a pointer to one.
func Source(v any) (*Node, mem.Pointer, error) {
	value := reflect.ValueOf(v)
	if value.IsValid() && value.Kind() != reflect.Pointer {
		copied := reflect.New(value.Type())
		copied.Elem().Set(value)
		value = copied
	}
	return planOfTarget(value)
}

// Unmarshal zeroes the target of v, the argument of a codec's Unmarshal, and calls decode
// with its plan and address. No catalog says what form the data has, so if that does not
// fit, it tries the old forms.
func Unmarshal(v any, decode func(*Node, mem.Pointer) error) error {
	n, p, err := planOfTarget(reflect.ValueOf(v))
	if err != nil {
		return err
	}
	target := mem.Value(n.Shape.Go, p)
	target.SetZero()
	mismatch := decode(n, p)
	if !errors.Is(mismatch, errs.ErrSchema) || !n.Shape.HasConversions() {
		return mismatch
	}
	target.SetZero()
	old, err := Compile(n.Shape.Go, Options{allOldForms: true})
	if err != nil || decode(old, p) != nil {
		return mismatch
	}
	return nil
}

func planOfTarget(pointer reflect.Value) (*Node, mem.Pointer, error) {
	if pointer.Kind() != reflect.Pointer || pointer.IsNil() {
		return nil, nil, errs.New(errs.ErrInvalid, "a codec needs a pointer that is not nil")
	}
	n, err := For(pointer.Type().Elem())
	if err != nil {
		return nil, nil, err
	}
	return n, pointer.UnsafePointer(), nil
}
