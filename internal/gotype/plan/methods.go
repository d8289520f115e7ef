package plan

import (
	"bytes"
	"encoding"
	"reflect"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/method"
)

// This file has the marshalling methods that kindOf passes over. Each pair is a built-in conversion.

// methodPair turns the value that p points to into bytes, and back.
type methodPair struct {
	marshal   func(p any) ([]byte, error)
	unmarshal func(p any, form []byte) error
}

var (
	binaryMethods = methodPair{
		marshal:   func(p any) ([]byte, error) { return p.(binaryMarshaler).MarshalBinary() },
		unmarshal: func(p any, form []byte) error { return p.(binaryMarshaler).UnmarshalBinary(form) },
	}
	msgpackMethods = methodPair{
		marshal: func(p any) ([]byte, error) {
			var form bytes.Buffer
			err := msgpack.NewEncoder(&form).SetSortMapKeys(true).Encode(p)
			return form.Bytes(), err
		},
		unmarshal: func(p any, form []byte) error {
			// The library would take a nil form for the zero value, and not call the method.
			if decoder, ok := p.(msgpack.CustomDecoder); ok {
				return decoder.DecodeMsgpack(msgpack.NewDecoder(bytes.NewReader(form)))
			}
			return p.(msgpack.Unmarshaler).UnmarshalMsgpack(form)
		},
	}
)

// methodConversion recognises a bool, number, string or byte array with binary methods,
// and a type whose only marshalling methods are those of vmihailenco/msgpack.
func methodConversion(t reflect.Type) *Conversion {
	p := reflect.PointerTo(t)
	kind := kindOf(t)
	switch {
	case kind.Marshals() || kind == shape.Time:
		return nil
	case t.Kind() != reflect.Struct && implements[binaryMarshaler](p):
		return binaryConversion(t)
	case t.Kind() == reflect.Struct && hasTags(t):
		return nil
	case marshalerKind(t) == 0 && hasMsgpackMethods(p):
		return msgpackMethods.conversion(t)
	}
	return nil
}

func hasMsgpackMethods(p reflect.Type) bool {
	encodes := implements[msgpack.CustomEncoder](p) || implements[msgpack.Marshaler](p)
	decodes := implements[msgpack.CustomDecoder](p) && !method.Inherited[msgpack.CustomDecoder](p) ||
		implements[msgpack.Unmarshaler](p) && !method.Inherited[msgpack.Unmarshaler](p)
	return encodes && decodes
}

// binaryConversion keeps the kind of a string or a byte array whose binary form is its own
// bytes, as a UUID's is. It so keeps its order, its text in JSON, and its use as an auto key.
func binaryConversion(t reflect.Type) *Conversion {
	switch {
	case !marshalsOwnBytes(t):
		return binaryMethods.conversion(t)
	case t.Kind() == reflect.Array:
		return nil
	}
	// The methods are still called, since they may treat some strings differently.
	to := func(stored, value reflect.Value) error {
		form, err := binaryMethods.marshal(value.Addr().Interface())
		stored.SetString(string(form))
		return err
	}
	from := func(value, stored reflect.Value) error {
		return binaryMethods.unmarshal(value.Addr().Interface(), []byte(stored.String()))
	}
	return passingZero(customConversion(t, reflect.TypeFor[string](), to, from))
}

// marshalsOwnBytes reports whether MarshalBinary returns the bytes of a sample string or byte array.
func marshalsOwnBytes(t reflect.Type) (same bool) {
	defer func() { same = recover() == nil && same }()
	sample := reflect.New(t)
	own := []byte(" A sample, 0123456789 ")
	switch t.Kind() {
	case reflect.String:
		sample.Elem().SetString(string(own))
	case reflect.Array:
		if t.Elem() != byteType {
			return false
		}
		own = bytes.Repeat(own, t.Len()/len(own)+1)[:t.Len()]
		copy(sample.Elem().Bytes(), own)
	default:
		return false
	}
	form, err := sample.Interface().(encoding.BinaryMarshaler).MarshalBinary()
	return err == nil && bytes.Equal(form, own)
}

// conversion stores a t as the bytes that the methods give.
func (m methodPair) conversion(t reflect.Type) *Conversion {
	to := func(stored, value reflect.Value) error {
		form, err := m.marshal(value.Addr().Interface())
		stored.SetBytes(append([]byte{}, form...)) // never nil
		return err
	}
	from := func(value, stored reflect.Value) error {
		if stored.IsNil() {
			return nil
		}
		if err := m.unmarshal(value.Addr().Interface(), bytes.Clone(stored.Bytes())); err != nil {
			return err
		}
		makeEmptyIfNil(value)
		return nil
	}
	conversion := passingZero(customConversion(t, reflect.TypeFor[[]byte](), to, from))
	conversion.Kind = shape.Binary
	// A stored number may be ordered by, or be an auto key or a version, which bytes cannot.
	conversion.newFieldsOnly = scalarKinds[t.Kind()] != 0 && t.Kind() != reflect.String
	return conversion
}

// passingZero stores the stored type's zero value for a nil slice or map, and for a zero
// value that the methods cannot write and read back, as with other types that marshal themselves.
func passingZero(methods *Conversion) *Conversion {
	conversion := *methods
	conversion.To = func(stored, value reflect.Value) error {
		if kind := value.Kind(); (kind == reflect.Slice || kind == reflect.Map) && value.IsNil() {
			return nil
		}
		err := methods.To(stored, value)
		if err != nil && value.IsZero() {
			stored.SetZero()
			return nil
		}
		return err
	}
	conversion.From = func(value, stored reflect.Value) error {
		err := methods.From(value, stored)
		if err != nil && stored.IsZero() {
			value.SetZero()
			return nil
		}
		return err
	}
	return &conversion
}

// keptNode compiles t without its conversion, for a stored field that is not to be converted.
func (c *compiler) keptNode(t reflect.Type, path string, within []reflect.Type) (*Node, error) {
	n, err := c.unconvertedNode(t, kindOf(t), path, within)
	if err != nil {
		return nil, err
	}
	n.kept = true
	return n, nil
}

// FollowsCatalog reports whether a part of n goes without its conversion because Options.Stored has it so.
func (n *Node) FollowsCatalog() bool {
	return n.Shape.HasOldForms() || n.reaches(map[*Node]bool{}, func(n *Node) bool { return n.kept })
}
