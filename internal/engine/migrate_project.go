package engine

import (
	"slices"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/doc"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/shape"
)

// projection carries a document over to another type. It keeps each field, at
// any depth, that the other type has under the same name and can hold.
type projection struct {
	// renamed is a field of the other type that was named was. It may be nil.
	renamed *shape.Field
	was     string
}

// carries reports whether values of one type are, fields aside, values of another.
func carries(from, to *shape.Type) bool {
	switch {
	case to.Kind == shape.Pointer && from.Kind != shape.Pointer:
		return carries(from, to.Elem)
	case from.Len != to.Len || from.Kind == shape.Opaque:
		return false
	case !to.Kind.Holds(from.Kind) && !slices.Contains(from.Was, to.Kind):
		return false
	}
	return (from.Key == nil || carries(from.Key, to.Key)) && (from.Elem == nil || carries(from.Elem, to.Elem))
}

func (p projection) append(dst []byte, from, to *shape.Type, value []byte, depth int) (_ []byte, err error) {
	from, to = from.Target(), to.Target()
	switch {
	case depth > doc.MaxDepth:
		return nil, doc.ErrTooDeep
	case from == to || msgp.IsNil(value) || from.Kind != shape.Struct && from.Elem == nil:
		return append(dst, value...), nil
	}
	header, n, put := len(dst), 0, msgp.AppendMapHeader
	dst = append(dst, 0)
	add := func(key []byte, from, to *shape.Type, value []byte) (err error) {
		n++
		dst, err = p.append(append(dst, key...), from, to, value, depth+1)
		return err
	}
	switch from.Kind {
	case shape.List:
		put, err = msgp.AppendArrayHeader, doc.Elements(value, func(element []byte) error { return add(nil, from.Elem, to.Elem, element) })
	case shape.Map:
		err = doc.Pairs(value, func(key, value []byte) error { return add(key, from.Elem, to.Elem, value) })
	default:
		err = doc.Pairs(value, func(key, value []byte) error {
			name, _, err := doc.Name(key)
			was, is := from.Field(string(name)), p.heir(to, string(name))
			if err != nil || was == nil || is == nil {
				return err
			}
			held := was.Type
			if held.Kind == shape.Pointer && is.Type.Kind != shape.Pointer && !msgp.IsNil(value) {
				held = held.Elem
			}
			if !carries(held, is.Type) {
				return nil
			}
			if err := add(msgp.AppendString(nil, is.Name), held, is.Type, value); err != nil {
				return errs.InField(was.Name, err)
			}
			return nil
		})
	}
	if err != nil {
		return nil, err
	}
	return doc.PutHeader(dst, header, n, put), nil
}

// heir returns the field of a struct that takes the value stored under a name.
func (p projection) heir(owner *shape.Type, name string) *shape.Field {
	if name == p.was && slices.Contains(owner.Fields, p.renamed) {
		return p.renamed
	}
	return owner.Field(name)
}
