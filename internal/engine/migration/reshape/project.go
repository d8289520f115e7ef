// Package reshape carries a document over from one type to another, field by field.
// It reads no store.
//
// A [Projection] keeps the fields that the new type has, and drops the rest. A [Retyping]
// also converts fields whose types change, and notices the values that would be lost.
package reshape

import (
	"slices"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// Projection keeps each field, at any depth, that the new type has under the same
// name and can hold. The zero value renames nothing.
type Projection struct {
	// Renamed is a field of the new type whose name was OldName. It may be nil.
	Renamed *shape.Field
	OldName string

	// place is the field that the current value is in. It is nil outside a Retyping.
	place *place
}

// Apply returns a document of the type from as a new one of the type to.
func (p Projection) Apply(from, to *shape.Type, document []byte) ([]byte, error) {
	return p.appendValue(nil, from, to, document, 0)
}

func (p Projection) appendValue(dst []byte, from, to *shape.Type, value []byte, depth int) ([]byte, error) {
	if from.Kind == shape.Pointer && to.Kind != shape.Pointer && msgp.IsNil(value) {
		return append(dst, doc.Zero(to)...), nil
	}
	if depth > doc.MaxDepth {
		return nil, doc.ErrTooDeep
	}
	from = from.Target()
	to = to.Target()
	switch {
	case from == to || msgp.IsNil(value):
		return append(dst, value...), nil
	case from.Kind == shape.List:
		return p.appendList(dst, from, to, value, depth+1)
	case from.Kind == shape.Map:
		return p.appendMap(dst, from, to, value, depth+1)
	case from.Kind == shape.Struct:
		return p.appendStruct(dst, from, to, value, depth+1)
	}
	return appendScalar(dst, from, to, value), nil
}

// reserveHeader leaves room for the header of a list or a map whose length is not known yet.
func reserveHeader(dst []byte) (_ []byte, header int) { return append(dst, 0), len(dst) }

func (p Projection) appendList(dst []byte, from, to *shape.Type, list []byte, depth int) ([]byte, error) {
	dst, header := reserveHeader(dst)
	length := 0
	err := doc.Elements(list, func(element []byte) (err error) {
		length++
		dst, err = p.appendValue(dst, from.Elem, to.Elem, element, depth)
		return err
	})
	if err != nil {
		return nil, err
	}
	return doc.PutHeader(dst, header, length, msgp.AppendArrayHeader), nil
}

func (p Projection) appendMap(dst []byte, from, to *shape.Type, pairs []byte, depth int) ([]byte, error) {
	dst, header := reserveHeader(dst)
	length := 0
	err := doc.Pairs(pairs, func(key, element []byte) (err error) {
		length++
		dst = appendScalar(dst, from.Key, to.Key, key)
		dst, err = p.appendValue(dst, from.Elem, to.Elem, element, depth)
		return err
	})
	if err != nil {
		return nil, err
	}
	return doc.PutHeader(dst, header, length, msgp.AppendMapHeader), nil
}

func (p Projection) appendStruct(dst []byte, from, to *shape.Type, fields []byte, depth int) ([]byte, error) {
	dst, header := reserveHeader(dst)
	length := 0
	err := doc.Pairs(fields, func(key, value []byte) error {
		name, _, err := doc.Name(key)
		if err != nil {
			return err
		}
		oldField := from.Field(string(name))
		newField := p.fieldFor(from, to, string(name))
		if oldField == nil || newField == nil {
			return nil
		}
		start := len(dst)
		dst, err = p.appendField(dst, oldField.Type, newField, value, depth)
		if err != nil {
			return errs.InField(oldField.Name, err)
		}
		if len(dst) > start {
			length++
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return doc.PutHeader(dst, header, length, msgp.AppendMapHeader), nil
}

// fieldFor returns the field of the new struct that takes the value stored under a name, or nil.
func (p Projection) fieldFor(from, to *shape.Type, name string) *shape.Field {
	if name == p.OldName && slices.Contains(to.Fields, p.Renamed) {
		return p.Renamed
	}
	field := to.Field(name)
	if field == nil && p.place != nil && isNullWrapper(from) && isNullWrapper(to) {
		return to.Fields[0]
	}
	return field
}

// isNullWrapper reports whether a struct is like sql.NullInt64, whose value has a
// name that changes with its type.
func isNullWrapper(t *shape.Type) bool {
	return len(t.Fields) == 2 && t.Fields[1].Name == "Valid" && t.Fields[1].Type.Kind == shape.Bool
}

// appendField appends the name and the value of a field, or nothing if the value is
// not carried over.
func (p Projection) appendField(dst []byte, from *shape.Type, to *shape.Field, value []byte, depth int) ([]byte, error) {
	if from.Kind == shape.Pointer && to.Type.Kind != shape.Pointer && !msgp.IsNil(value) {
		from = from.Elem
	}
	if p.place != nil {
		p.place = p.place.child(to)
		if p.place.isReset() {
			return dst, nil
		}
	}
	if AlwaysFits(from, to.Type) {
		return p.appendValue(msgp.AppendString(dst, to.Name), from, to.Type, value, depth)
	}
	if p.place == nil {
		return dst, nil
	}
	return p.appendRetyped(dst, from, to, value, depth)
}

// appendRetyped is appendField for a new type that may not hold the value.
func (p Projection) appendRetyped(dst []byte, from *shape.Type, to *shape.Field, value []byte, depth int) ([]byte, error) {
	if from.Innermost().Kind == shape.Opaque {
		return dst, p.place.checkOpaque()
	}
	if !valueFits(from, to.Type, value) {
		p.place.noteLost(from, value)
		return dst, nil
	}
	if msgp.IsNil(value) {
		return dst, nil
	}
	dst = msgp.AppendString(dst, to.Name)
	start := len(dst)
	dst, err := p.appendValue(dst, from, to.Type, value, depth)
	if err != nil {
		return nil, err
	}
	p.place.noteConverted(from, dst[start:])
	return dst, nil
}

func appendScalar(dst []byte, from, to *shape.Type, value []byte) []byte {
	if from.Kind == to.Kind {
		return append(dst, value...)
	}
	if converted := convertScalar(from, to, value); converted != nil {
		return append(dst, converted...)
	}
	return append(dst, value...) // a number too large for an earlier type, which decoding reports
}
