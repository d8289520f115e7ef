package engine

import (
	"slices"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// projection carries a document over to another type. It keeps each field, at
// any depth, that the other type has under the same name and can hold.
type projection struct {
	// renamed is a field of the other type that was named was. It may be nil.
	renamed *shape.Field
	was     string
	// place is the field that the value is in. It is nil where no field changes its type.
	place *fieldPlace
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
	if from.Kind == shape.Pointer && to.Kind != shape.Pointer && msgp.IsNil(value) {
		return append(dst, doc.Zero(to)...), nil
	}
	from = from.Target()
	to = to.Target()
	switch {
	case depth > doc.MaxDepth:
		return nil, doc.ErrTooDeep
	case from == to || msgp.IsNil(value):
		return append(dst, value...), nil
	case from.Kind != shape.Struct && from.Elem == nil:
		return appendScalar(dst, from, to, value), nil
	}
	header := len(dst)
	dst = append(dst, 0)
	n := 0
	put := msgp.AppendMapHeader
	switch from.Kind {
	case shape.List:
		put = msgp.AppendArrayHeader
		err = doc.Elements(value, func(element []byte) (err error) {
			n++
			dst, err = p.append(dst, from.Elem, to.Elem, element, depth+1)
			return err
		})
	case shape.Map:
		err = doc.Pairs(value, func(key, element []byte) (err error) {
			n++
			dst, err = p.append(appendScalar(dst, from.Key, to.Key, key), from.Elem, to.Elem, element, depth+1)
			return err
		})
	default:
		err = doc.Pairs(value, func(key, field []byte) error {
			name, _, err := doc.Name(key)
			was := from.Field(string(name))
			is := p.heir(to, string(name))
			if is == nil && p.place != nil && isNullWrapper(from) && isNullWrapper(to) {
				is = to.Fields[0]
			}
			if err != nil || was == nil || is == nil {
				return err
			}
			start := len(dst)
			dst, err = p.appendField(dst, was.Type, is, field, depth+1)
			if err != nil {
				return errs.InField(was.Name, err)
			}
			if len(dst) > start {
				n++
			}
			return nil
		})
	}
	if err != nil {
		return nil, err
	}
	return doc.PutHeader(dst, header, n, put), nil
}

// isNullWrapper reports whether a struct is like sql.NullInt64, whose value has a
// name that changes with its type.
func isNullWrapper(t *shape.Type) bool {
	return len(t.Fields) == 2 && t.Fields[1].Name == "Valid" && t.Fields[1].Type.Kind == shape.Bool
}

func appendScalar(dst []byte, from, to *shape.Type, value []byte) []byte {
	if from.Kind == to.Kind {
		return append(dst, value...)
	}
	if converted := convertScalar(from, to, value); converted != nil {
		return append(dst, converted...)
	}
	return append(dst, value...) // a number that outgrew an earlier type, which decoding reports
}

// appendField appends the name and the value of a field, or nothing if the value is
// not carried over.
func (p projection) appendField(dst []byte, from *shape.Type, to *shape.Field, value []byte, depth int) ([]byte, error) {
	if from.Kind == shape.Pointer && to.Type.Kind != shape.Pointer && !msgp.IsNil(value) {
		from = from.Elem
	}
	if p.place != nil {
		p.place = p.place.child(to)
	}
	switch {
	case p.place != nil && p.place.isReset():
		return dst, nil
	case carries(from, to.Type):
		return p.append(msgp.AppendString(dst, to.Name), from, to.Type, value, depth)
	case p.place == nil:
		return dst, nil
	}
	taken, err := p.place.takes(from, value)
	if err != nil || !taken || msgp.IsNil(value) {
		return dst, err
	}
	dst = msgp.AppendString(dst, to.Name)
	start := len(dst)
	dst, err = p.append(dst, from, to.Type, value, depth)
	if err != nil {
		return nil, err
	}
	p.place.took(from, dst[start:])
	return dst, nil
}

// heir returns the field of a struct that takes the value stored under a name.
func (p projection) heir(owner *shape.Type, name string) *shape.Field {
	if name == p.was && slices.Contains(owner.Fields, p.renamed) {
		return p.renamed
	}
	return owner.Field(name)
}
