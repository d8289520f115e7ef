package cond

import (
	"reflect"

	"github.com/kvmap/kvmap/internal/format/shape"
)

// convertedType finds the type of a condition's value among those of a field that is stored
// through a conversion: the field's own, or the one that it is stored as. It returns that type
// with the value, or nil if the field has no conversion or the value has another type.
func convertedType(value any, declared *shape.Type) (*shape.Type, reflect.Value) {
	for t := declared; ; {
		switch {
		case t.Stored != nil:
			if v, ok := valueAs(value, t.Go); ok {
				return t, v
			}
			if v := reflect.ValueOf(value); t.Kind == shape.Binary && isConstantFor(v, t.Go) {
				return t, v.Convert(t.Go)
			}
			t = t.Stored
		case t.Kind == shape.Pointer:
			t = t.Elem
		case declared.Target().Stored != nil && (t.Kind == shape.Struct || t.Kind.Marshals()):
			if v, ok := valueAs(value, t.Go); ok {
				return t, v
			}
			return nil, reflect.Value{}
		default:
			return nil, reflect.Value{}
		}
	}
}

// valueAs follows pointers from value to one that a variable of type t can hold.
func valueAs(value any, t reflect.Type) (reflect.Value, bool) {
	v := reflect.ValueOf(value)
	for hops := 0; v.IsValid() && hops < maxPointers; hops++ {
		if v.Type() == t || t.Kind() == reflect.Interface && v.Type().Implements(t) {
			return v, true
		}
		if v.Kind() != reflect.Pointer {
			break
		}
		v = v.Elem()
	}
	return reflect.Value{}, false
}

// isConstantFor reports whether v is a plain string or number that is also a value of t, as "a" or 2 may be.
func isConstantFor(v reflect.Value, t reflect.Type) bool {
	if !v.IsValid() || v.Type().PkgPath() != "" || !v.CanConvert(t) {
		return false
	}
	if v.Kind() == reflect.String || t.Kind() == reflect.String {
		return v.Kind() == t.Kind()
	}
	return v.Comparable() && v.Convert(t).Convert(v.Type()).Equal(v)
}

// listElement returns the type inside the lists of t. Unlike shape.Type.Element, it keeps
// the pointers around that, since one of them may stand for a converted type.
func listElement(t *shape.Type) *shape.Type {
	for t.Target().Kind == shape.List {
		t = t.Target().Elem
	}
	return t
}
