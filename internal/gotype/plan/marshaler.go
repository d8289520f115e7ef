package plan

import (
	"bytes"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/deferred"
	"github.com/kvmap/kvmap/internal/gotype/method"
	"github.com/kvmap/kvmap/internal/mem"
)

// The pairs of methods by which a type supplies its own stored form.
type (
	binaryMarshaler interface {
		encoding.BinaryMarshaler
		encoding.BinaryUnmarshaler
	}
	textMarshaler interface {
		encoding.TextMarshaler
		encoding.TextUnmarshaler
	}
	jsonMarshaler interface {
		json.Marshaler
		json.Unmarshaler
	}
)

// marshalerKind returns the kind for a type that is stored by its own marshalling
// methods, or 0. A struct that has such methods is still stored by its fields if:
//
//   - it has kv tags, which ask for that;
//   - it only inherits the methods from an embedded field, so they would lose its other fields;
//   - they are JSON methods and its fields are plain data, since such methods are
//     usually for display, and often leave something out.
func marshalerKind(t reflect.Type) shape.Kind {
	isStruct := t.Kind() == reflect.Struct
	if isStruct && (hasTags(t) || deferred.Holder(t) != nil) {
		return 0
	}
	p := reflect.PointerTo(t)
	switch {
	case implements[binaryMarshaler](p) && !method.Inherited[encoding.BinaryUnmarshaler](p):
		return shape.Binary
	case implements[textMarshaler](p) && !method.Inherited[encoding.TextUnmarshaler](p):
		return shape.Text
	case implements[jsonMarshaler](p) && !method.Inherited[json.Unmarshaler](p) && (!isStruct || !plainFields(t, nil)):
		return shape.JSON
	}
	return 0
}

// plainFields reports whether a struct has fields, and all can be stored as they are.
func plainFields(t reflect.Type, within []reflect.Type) bool {
	for f := range t.Fields() {
		if !f.IsExported() && !f.Anonymous || !plainData(f.Type, append(within, t)) {
			return false
		}
	}
	return t.NumField() > 0
}

// plainData reports whether t can be stored without help from the struct that holds
// it. Within lists the types around t, so that a recursive one comes to an end.
func plainData(t reflect.Type, within []reflect.Type) bool {
	k := t.Kind()
	p := reflect.PointerTo(t)
	switch {
	case slices.Contains(within, t):
		return k == reflect.Struct
	case scalarKinds[k] != 0 || implements[binaryMarshaler](p) || implements[textMarshaler](p) || implements[jsonMarshaler](p):
		return true
	case k == reflect.Struct:
		return plainFields(t, within)
	case k == reflect.Map && scalarKinds[t.Key().Kind()] == 0:
		return false
	default:
		return containerKinds[k] != 0 && plainData(t.Elem(), append(within, t))
	}
}

func implements[I any](t reflect.Type) bool { return t.Implements(reflect.TypeFor[I]()) }

// hasTags reports whether any field of a struct, promoted or not, has a kv tag.
func hasTags(t reflect.Type) bool {
	for _, f := range reflect.VisibleFields(t) {
		if _, ok := f.Tag.Lookup("kv"); ok {
			return true
		}
	}
	return false
}

// marshalZero returns the stored form of the zero value: nil, unless the type can
// marshal that value and read it back. Many cannot, and some panic.
func (n *Node) marshalZero() (zero []byte) {
	t := n.Shape.Go
	if t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		return doc.Nil
	}
	defer func() {
		if recover() != nil {
			zero = doc.Nil
		}
	}()
	zero, err := n.appendMarshaled(nil, mem.New(t))
	if err != nil {
		return doc.Nil
	}
	again, _ := n.appendMarshaled(nil, mem.New(t))
	n.zeroVaries = !bytes.Equal(zero, again)
	return zero
}

// appendMarshaled writes the value at p by its own method: as bytes for MarshalBinary,
// and as a string for the other two.
func (n *Node) appendMarshaled(dst []byte, p mem.Pointer) ([]byte, error) {
	v := reflect.NewAt(n.Shape.Go, p)
	if n.Shape.Zero != nil && !n.zeroVaries && v.Elem().IsZero() {
		return append(dst, n.Shape.Zero...), nil
	}
	var form []byte
	var err error
	switch n.kind {
	case shape.Binary:
		form, err = v.Interface().(binaryMarshaler).MarshalBinary()
	case shape.Text:
		form, err = v.Interface().(textMarshaler).MarshalText()
	default:
		form, err = v.Interface().(jsonMarshaler).MarshalJSON()
	}
	if err != nil {
		return nil, errs.New(errs.ErrInvalid, "marshalling a %s: %w", n.Shape.Go, errs.Private(err))
	}
	start := len(dst)
	if n.kind == shape.Binary {
		dst = msgp.AppendBytes(dst, form)
	} else {
		dst = msgp.AppendStringFromBytes(dst, form)
	}
	// A type that checks its input may refuse its own output, and then no read
	// of the record could succeed.
	if err := n.checkReadBack(p, dst[start:]); err != nil {
		return nil, err
	}
	return dst, nil
}

// decodeMarshaled is the reverse of appendMarshaled. A stored nil leaves the zero value.
func (n *Node) decodeMarshaled(p mem.Pointer, b []byte) ([]byte, error) {
	if rest, ok := bytes.CutPrefix(b, doc.Nil); ok {
		return rest, nil
	}
	read := msgp.ReadStringZC
	if n.kind == shape.Binary {
		read = msgp.ReadBytesZC
	}
	form, rest, err := read(b)
	if err != nil {
		return nil, doc.Mismatch(b, n.Shape)
	}
	form = bytes.Clone(form) // the method may keep it
	v := reflect.NewAt(n.Shape.Go, p).Interface()
	switch n.kind {
	case shape.Binary:
		err = v.(binaryMarshaler).UnmarshalBinary(form)
	case shape.Text:
		err = v.(textMarshaler).UnmarshalText(form)
	default:
		err = v.(jsonMarshaler).UnmarshalJSON(form)
	}
	if err != nil {
		return nil, errs.New(errs.ErrSchema, "unmarshalling a %s: %w", n.Shape.Go, errs.Private(err))
	}
	// A nil slice or map would have been stored as nil, so this one was empty.
	makeEmptyIfNil(mem.Value(n.Shape.Go, p))
	return rest, nil
}

func makeEmptyIfNil(v reflect.Value) {
	switch {
	case v.Kind() == reflect.Slice && v.IsNil():
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
	case v.Kind() == reflect.Map && v.IsNil():
		v.Set(reflect.MakeMap(v.Type()))
	}
}
