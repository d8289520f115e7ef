package plan

import (
	"bytes"
	"reflect"
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/mem"
)

// checkReadBack refuses the value at p if its encoded form cannot be decoded, or gives another value.
func (n *Node) checkReadBack(p mem.Pointer, encoded []byte) error {
	back, err := n.decodeNew(encoded)
	if err != nil {
		return errs.New(errs.ErrInvalid, "the value could not be read back: %v", errs.Private(err))
	}
	if err := n.equality.Check(mem.Value(n.Shape.Go, p), back); err != nil {
		return errs.New(errs.ErrInvalid, "storing a %s: %w: give it a stored form with mapper.Convert", n.Shape.Go, errs.Private(err))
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
