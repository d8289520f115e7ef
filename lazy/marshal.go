package lazy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/kvmap/kvmap/internal/gotype/cycle"
	"github.com/kvmap/kvmap/internal/gotype/deferred"
)

// MarshalJSON returns the value, or null if it is not loaded.
func (v Value[T]) MarshalJSON() ([]byte, error) {
	if !v.Loaded() {
		return []byte("null"), nil
	}
	// encoding/json cannot see a cycle that passes through a MarshalJSON method, and
	// would overflow the stack.
	value := v.Peek()
	omitted := func(f reflect.StructField) bool { return f.Tag.Get("json") == "-" }
	if err := cycle.Check(value, omitted); err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

// UnmarshalJSON makes the field loaded, though not Set: a write treats it as it
// does a plain field. Null, which stands for not loaded, changes nothing.
func (v *Value[T]) UnmarshalJSON(data []byte) error {
	if bytes.Equal(bytes.TrimSpace(data), []byte("null")) {
		return nil
	}
	var value T
	if err := json.Unmarshal(data, &value); err != nil {
		return err
	}
	*v = Value[T]{handle: deferred.Handle{State: deferred.Loaded}, value: value}
	return nil
}

// GobEncode is MarshalJSON. Without it, encoding/gob refuses any struct that has
// a lazy field.
func (v Value[T]) GobEncode() ([]byte, error) { return v.MarshalJSON() }

// GobDecode is UnmarshalJSON.
func (v *Value[T]) GobDecode(data []byte) error { return v.UnmarshalJSON(data) }

// String formats the value as %v would, or says that it is not loaded.
func (v Value[T]) String() string {
	if !v.Loaded() {
		return "<not loaded>"
	}
	value := v.Peek()
	if cycle.Check(value, func(reflect.StructField) bool { return false }) != nil {
		return "<cycle>"
	}
	return fmt.Sprint(value)
}
