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
	// Many says that the path goes through a list, so a document has any number
	// of values for it. Otherwise it has exactly one, which is nil if a pointer
	// along the path is nil.
	Many bool
	// Nullable says that a value can be nil.
	Nullable bool
	// Form is how the values compare.
	Form Form

	steps []step
	// folds says which of the scalars in a value are folded, if the form is Folded.
	folds []bool
}

// A step goes into one field of a struct, one entry of a map, or each element of a list.
type step struct {
	name  string // of the field; empty for a list
	zero  []byte // the encoded zero value of the field or element
	array bool   // the list has a fixed length
	// expected has the struct's fields in their usual order, up to and including this one.
	expected []FieldName
	// entry is set for a step into a map.
	entry *mapEntry
}

func (s *step) intoList() bool { return s.name == "" }

// Resolve returns the path to a field of t, given as stored names joined by dots.
// If that field is a list, elements makes the path lead to each of its elements
// rather than to the list as a whole.
func Resolve(t *shape.Type, name string, elements bool) (*Path, error) {
	p := &Path{Name: name}
	t, err := p.enterFields(t, name)
	if err != nil {
		return nil, err
	}
	p.end(t, elements)
	return p, nil
}

// enterFields adds the steps to a field of t, and returns its type.
func (p *Path) enterFields(t *shape.Type, name string) (*shape.Type, error) {
	for part := range strings.SplitSeq(name, ".") {
		parent := p.enter(t, true)
		f := parent.Field(part)
		if f == nil {
			return nil, errs.InField(name, errs.New(errs.ErrSchema, "no such stored field"))
		}
		t = f.Type
		p.steps = append(p.steps, step{name: part, zero: Zero(t), expected: namesUpTo(parent, f)})
	}
	return t, nil
}

// end makes t, or each of its elements, the path's values.
func (p *Path) end(t *shape.Type, elements bool) {
	p.Type = p.enter(t, elements)
	p.Nullable = p.Nullable || p.Type.Nullable()
}

func namesUpTo(t *shape.Type, last *shape.Field) (names []FieldName) {
	for _, f := range t.Fields {
		names = append(names, NewFieldName(f.Name))
		if f == last {
			break
		}
	}
	return names
}

// enter returns the type inside t's pointers and, if asked, its lists. It records
// in p what it has passed through.
func (p *Path) enter(t *shape.Type, lists bool) *shape.Type {
	for {
		switch {
		case t.Kind == shape.Pointer:
			p.Nullable = true
		case t.Kind == shape.List && lists:
			p.steps = append(p.steps, step{zero: Zero(t.Elem), array: t.Len > 0})
			p.Many = true
		default:
			return t
		}
		t = t.Elem
	}
}

// Value finds the one value of a path that is not Many. The result starts with
// the value and may go on to the end of the document: use Split to cut it off.
func (p *Path) Value(doc []byte) (value []byte, err error) {
	for i := range p.steps {
		if doc, err = p.steps[i].field(doc); err != nil {
			return nil, errs.InField(p.Name, err)
		}
	}
	return doc, nil
}

// field returns the struct b from the value of the step's field onwards, or s.zero
// if the field is missing. Every field of a nil struct is nil.
func (s *step) field(b []byte) ([]byte, error) {
	if msgp.IsNil(b) {
		return b, nil
	}
	n, b, err := MapHeader(b)
	if err != nil {
		return nil, err
	}
	// An offset costs less than slicing b at each step.
	at := 0
	for i := range s.expected {
		name := &s.expected[i]
		if i == n || !name.IsAt(b, at) {
			return s.search(b[at:], n-i)
		}
		at += name.Len()
		if i == len(s.expected)-1 {
			return b[at:], nil
		}
		size := fixedSize(b, at)
		if size == 0 {
			value, _, err := Split(b[at:])
			if err != nil {
				return nil, err
			}
			size = len(value)
		}
		at += size
	}
	if s.entry != nil {
		return s.entry.search(b, n)
	}
	return s.search(b, n) // a step that expects no order
}

// search is field for the next n fields of a struct, which may have any order.
func (s *step) search(b []byte, n int) (_ []byte, err error) {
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
		if size := fixedSize(rest, 0); size > 0 {
			b = rest[size:]
			continue
		}
		if _, b, err = Split(rest); err != nil {
			return nil, err
		}
	}
	return s.zero, nil
}

// Each calls visit for each value of the path. As with Value, more bytes may
// follow the value that visit is given.
func (p *Path) Each(doc []byte, visit func(value []byte) error) error {
	if err := each(p.steps, doc, visit); err != nil {
		return errs.InField(p.Name, err)
	}
	return nil
}

// each follows the steps into fields up to the first list, and recurses for its elements.
func each(steps []step, b []byte, visit func(value []byte) error) (err error) {
	for len(steps) > 0 && !steps[0].intoList() {
		if b, err = steps[0].field(b); err != nil {
			return err
		}
		steps = steps[1:]
	}
	if len(steps) == 0 {
		return visit(b)
	}
	return Elements(b, func(element []byte) error { return each(steps[1:], element, visit) })
}

// AppendTuple appends the one value of a path that is not Many, as a tuple.
func (p *Path) AppendTuple(dst, doc []byte) ([]byte, error) {
	value, err := p.Value(doc)
	if err != nil {
		return nil, err
	}
	if dst, err = p.AppendValue(dst, value); err != nil {
		return nil, errs.InField(p.Name, err)
	}
	return dst, nil
}
