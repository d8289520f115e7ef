package method

import (
	"fmt"
	"reflect"
)

// Equality is a type's own Equal, Cmp or Compare method. The zero value is that of a type with none.
type Equality struct {
	name string
	// equal takes addressable values.
	equal func(a, b reflect.Value) bool
}

// EqualityOf finds the method by which values of t compare with each other.
func EqualityOf(t reflect.Type) Equality {
	if t.Kind() == reflect.Pointer {
		return pointerEquality(EqualityOf(t.Elem()))
	}
	p := reflect.PointerTo(t)
	// The names are constants, since any other lookup makes the linker keep every method of the program.
	equal, _ := p.MethodByName("Equal")
	cmp, _ := p.MethodByName("Cmp")
	compare, _ := p.MethodByName("Compare")
	for _, method := range []reflect.Method{equal, cmp, compare} {
		if comparesTwo(method, t) {
			return Equality{name: method.Name, equal: calling(method, t)}
		}
	}
	return Equality{}
}

func pointerEquality(target Equality) Equality {
	if target.equal == nil {
		return target
	}
	return Equality{name: target.name, equal: func(a, b reflect.Value) bool {
		if a.IsNil() || b.IsNil() {
			return a.IsNil() == b.IsNil()
		}
		return target.equal(a.Elem(), b.Elem())
	}}
}

// comparesTwo reports whether a method takes a t or a pointer to one, and returns a bool or an int.
func comparesTwo(method reflect.Method, t reflect.Type) bool {
	signature := method.Type
	if signature == nil || signature.NumIn() != 2 || signature.NumOut() != 1 {
		return false
	}
	result := signature.Out(0).Kind()
	return (signature.In(1) == t || signature.In(1) == reflect.PointerTo(t)) && (result == reflect.Bool || result == reflect.Int)
}

func calling(method reflect.Method, t reflect.Type) func(a, b reflect.Value) bool {
	return func(a, b reflect.Value) bool {
		if method.Type.In(1) != t {
			b = b.Addr()
		}
		result := method.Func.Call([]reflect.Value{a.Addr(), b})[0]
		if result.Kind() == reflect.Bool {
			return result.Bool()
		}
		return result.Int() == 0
	}
}

// Exists reports whether the type has such a method.
func (e Equality) Exists() bool { return e.equal != nil }

// Check returns an error if a value was read back as a different one. It passes a value
// that does not equal itself, as NaN does not, and two zero values, on which the method may panic.
func (e Equality) Check(value, back reflect.Value) error {
	if e.equal == nil || value.IsZero() && back.IsZero() || e.equal(value, back) || !e.equal(value, value) {
		return nil
	}
	return fmt.Errorf("the value would come back changed, according to its %s method", e.name)
}
