package plan

import (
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

// Target returns the plan and the address for the argument of a codec's Unmarshal,
// which is a pointer. It zeroes what that points to.
func Target(v any) (*Node, mem.Pointer, error) {
	n, p, err := planOfTarget(reflect.ValueOf(v))
	if err != nil {
		return nil, nil, err
	}
	mem.Value(n.Shape.Go, p).SetZero()
	return n, p, nil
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
