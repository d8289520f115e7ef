package doc

import (
	"strings"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// Path leads from a document to the values of one field.
type Path struct {
	// Name is the stored names, joined by dots.
	Name string
	// Type is that of the values, without pointers.
	Type *shape.Type
	// Many says that the way leads through a list, so that a document has any
	// number of values. Otherwise it has one, which is nil if a pointer on the
	// way is.
	Many bool
	// Nullable says that a value can be nil.
	Nullable bool

	steps []step
}

// A step goes into a struct's field or, without a name, into each element of a
// list.
type step struct {
	name string
	zero []byte // of the field or element
	// fixed says that the list is an array.
	fixed bool
}

// Resolve returns the path through the stored names, which are joined by dots.
// With elements, a list at its end stands for its elements.
func Resolve(t *shape.Type, name string, elements bool) (*Path, error) {
	p := &Path{Name: name}
	for part := range strings.SplitSeq(name, ".") {
		f := p.enter(t, true).Field(part)
		if f == nil {
			return nil, errs.InField(name, errs.New(errs.ErrSchema, "no such stored field"))
		}
		t = f.Type
		p.steps = append(p.steps, step{name: part, zero: Zero(t)})
	}
	p.Type = p.enter(t, elements)
	p.Nullable = p.Nullable || p.Type.Nullable()
	return p, nil
}

// enter goes through the pointers around t, and the lists too if asked.
func (p *Path) enter(t *shape.Type, lists bool) *shape.Type {
	for ; ; t = t.Elem {
		switch {
		case t.Kind == shape.Pointer:
			p.Nullable = true
		case t.Kind == shape.List && lists:
			p.steps = append(p.steps, step{zero: Zero(t.Elem), fixed: t.Len > 0})
			p.Many = true
		default:
			return t
		}
	}
}

// Value returns the rest of the document from the one value of a path that is
// not Many.
func (p *Path) Value(doc []byte) (value []byte, err error) {
	for i := range p.steps {
		if doc, err = p.steps[i].field(doc); err != nil {
			return nil, errs.InField(p.Name, err)
		}
	}
	return doc, nil
}

// field returns the rest of b from the step's field. Inside nil, all is nil.
func (s *step) field(b []byte) ([]byte, error) {
	if msgp.IsNil(b) {
		return b, nil
	}
	n, b, err := MapHeader(b)
	if err != nil {
		return nil, err
	}
	for ; n > 0; n-- {
		name, rest, short := ShortString(b)
		if !short {
			if name, rest, err = Name(b); err != nil {
				return nil, err
			}
		}
		if string(name) == s.name {
			return rest, nil
		}
		if size := plainSize(rest); size > 0 {
			b = rest[size:]
		} else if _, b, err = Split(rest); err != nil {
			return nil, err
		}
	}
	return s.zero, nil
}

// Each calls visit with the rest of the document from each value on.
func (p *Path) Each(doc []byte, visit func(value []byte) error) error {
	if err := each(p.steps, doc, visit); err != nil {
		return errs.InField(p.Name, err)
	}
	return nil
}

func each(steps []step, b []byte, visit func(value []byte) error) (err error) {
	for ; len(steps) > 0 && steps[0].name != ""; steps = steps[1:] {
		if b, err = steps[0].field(b); err != nil {
			return err
		}
	}
	if len(steps) == 0 {
		return visit(b)
	}
	return Elements(b, func(element []byte) error { return each(steps[1:], element, visit) })
}

// Elements calls visit with each element of a list, which may be nil.
func Elements(list []byte, visit func(element []byte) error) error {
	if msgp.IsNil(list) {
		return nil
	}
	n, rest, err := ListHeader(list)
	for ; n > 0 && err == nil; n-- {
		var element []byte
		element, rest, err = Split(rest)
		if err == nil {
			err = visit(element)
		}
	}
	return err
}

// Pairs calls visit with each encoded key and value of a map or a struct.
func Pairs(m []byte, visit func(key, value []byte) error) error {
	n, rest, err := MapHeader(m)
	for ; n > 0 && err == nil; n-- {
		var key, value []byte
		if key, rest, err = Split(rest); err != nil {
			return err
		}
		value, rest, err = Split(rest)
		if err == nil {
			err = visit(key, value)
		}
	}
	return err
}

// AppendTuple appends the one value of a path that is not Many, as a tuple.
func (p *Path) AppendTuple(dst, doc []byte) ([]byte, error) {
	value, err := p.Value(doc)
	if err != nil {
		return nil, err
	}
	if dst, err = AppendTuple(dst, p.Type, value); err != nil {
		return nil, errs.InField(p.Name, err)
	}
	return dst, nil
}
