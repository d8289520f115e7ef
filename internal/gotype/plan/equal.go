package plan

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/mem"
)

// equality is a type's own Equal, Cmp or Compare method. The zero value is that of a type with none.
type equality struct {
	name string
	// equal takes addressable values.
	equal func(a, b reflect.Value) bool
}

// equalityOf finds the method by which values of t compare with each other.
func equalityOf(t reflect.Type) equality {
	if t.Kind() == reflect.Pointer {
		return pointerEquality(equalityOf(t.Elem()))
	}
	p := reflect.PointerTo(t)
	// The names are constants, since any other lookup makes the linker keep every method of the program.
	equal, _ := p.MethodByName("Equal")
	cmp, _ := p.MethodByName("Cmp")
	compare, _ := p.MethodByName("Compare")
	for _, method := range []reflect.Method{equal, cmp, compare} {
		if comparesTwo(method, t) {
			return equality{name: method.Name, equal: calling(method, t)}
		}
	}
	return equality{}
}

func pointerEquality(target equality) equality {
	if target.equal == nil {
		return target
	}
	return equality{name: target.name, equal: func(a, b reflect.Value) bool {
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

// check returns an error if a value was read back as a different one. It passes a value
// that does not equal itself, as NaN does not, and two zero values, on which the method may panic.
func (e equality) check(value, back reflect.Value) error {
	if e.equal == nil || value.IsZero() && back.IsZero() || e.equal(value, back) || !e.equal(value, value) {
		return nil
	}
	return fmt.Errorf("the value would come back changed, according to its %s method", e.name)
}

// checkReadBack refuses the value at p if its encoded form cannot be decoded, or gives another value.
func (n *Node) checkReadBack(p mem.Pointer, encoded []byte) error {
	back, err := n.decodeNew(encoded)
	if err != nil {
		return errs.New(errs.ErrInvalid, "the value could not be read back: %v", err)
	}
	if err := n.equality.check(mem.Value(n.Shape.Go, p), back); err != nil {
		return errs.New(errs.ErrInvalid, "storing a %s: %w: give it a stored form with mapper.Convert", n.Shape.Go, err)
	}
	return nil
}

// losesUnexported reports whether n has a struct with unexported fields, which are not stored.
// It says no if the application has itself tagged a field as one that does not come back.
func (n *Node) losesUnexported() bool {
	isUnexported := func(f reflect.StructField) bool { return !f.IsExported() && !f.Anonymous && f.Name != "_" }
	hasUnexported := func(n *Node) bool {
		return n.kind == shape.Struct && slices.ContainsFunc(reflect.VisibleFields(n.Shape.Go), isUnexported)
	}
	hasUnstored := func(n *Node) bool { return len(n.Unstored) > 0 }
	return n.reaches(map[*Node]bool{}, hasUnexported) && !n.reaches(map[*Node]bool{}, hasUnstored)
}

// checkedStruct is structValue for a struct that may not come back equal.
func (e encoder) checkedStruct(dst []byte, n *Node, p mem.Pointer) ([]byte, error) {
	start := len(dst)
	dst, err := e.structValue(dst, n, p)
	if err != nil {
		return nil, err
	}
	if err := n.checkReadBack(p, dst[start:]); err != nil {
		return nil, err
	}
	return dst, nil
}

// appendComparable is Append for a value that is compared by its stored form, which must not vary.
func (n *Node) appendComparable(dst []byte, p mem.Pointer) ([]byte, error) {
	start := len(dst)
	dst, err := n.Append(dst, p)
	if err != nil || !n.RunsUserCode() {
		return dst, err
	}
	if again, _ := n.Append(nil, p); !bytes.Equal(again, dst[start:]) {
		return nil, ErrFormVaries
	}
	return dst, nil
}
