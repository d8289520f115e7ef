package plan

import (
	"reflect"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/mem"
)

// Source returns the plan and the address for a value that is to be encoded, or
// a pointer to one.
func Source(v any) (*Node, mem.Pointer, error) {
	value := reflect.ValueOf(v)
	if value.IsValid() && value.Kind() != reflect.Pointer {
		copied := reflect.New(value.Type())
		copied.Elem().Set(value)
		value = copied
	}
	return pointed(value)
}

// Target returns the plan and the address for a pointer that is to be decoded
// into, and zeroes what it points to.
func Target(v any) (*Node, mem.Pointer, error) {
	n, p, err := pointed(reflect.ValueOf(v))
	if err == nil {
		mem.Value(n.Shape.Go, p).SetZero()
	}
	return n, p, err
}

func pointed(pointer reflect.Value) (*Node, mem.Pointer, error) {
	if pointer.Kind() != reflect.Pointer || pointer.IsNil() {
		return nil, nil, errs.New(errs.ErrInvalid, "a codec needs a pointer that is not nil")
	}
	n, err := For(pointer.Type().Elem())
	return n, pointer.UnsafePointer(), err
}
