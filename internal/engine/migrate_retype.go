package engine

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// retyping keeps a Transform from losing the values of fields that keep their
// stored names and change their types. It is for one record at a time.
type retyping struct {
	root *fieldPlace
	// reset has the paths of the fields that are left to the function, and assigned
	// those that assignAlike copies.
	reset, assigned []string
	// doubts has the places that the record must be checked at.
	doubts map[*fieldPlace]*doubt
}

// fieldPlace is a field of the new type, at one path. In a struct that holds itself,
// it stands for that field at every depth.
type fieldPlace struct {
	*shape.Field
	retyping *retyping
	path     string
	parent   *fieldPlace
	// owner has the children. It is the outermost place that holds the same struct.
	owner    *fieldPlace
	children map[*shape.Field]*fieldPlace
}

// doubt is what became of one record's values at a place. They are counted and not
// paired with the results, since the function may filter or reorder the lists they are in.
type doubt struct {
	from *shape.Type
	// lost counts the values that were not zero, and were not carried over.
	lost int
	// filled says that a slice was carried over.
	filled bool
}

func newRetyping(t Transform) *retyping {
	r := &retyping{reset: t.Reset, doubts: map[*fieldPlace]*doubt{}}
	r.root = &fieldPlace{Field: &shape.Field{Type: t.New.Entity.Type}, retyping: r}
	r.root.owner = r.root
	for _, was := range t.Old.Entity.Type.Fields {
		is := r.root.Type.Field(was.Name)
		if is != nil && is.GoName == was.GoName && is.Type.Go == was.Type.Go {
			r.assigned = append(r.assigned, is.Name)
		}
	}
	return r
}

// child returns the place of a field of the struct that p holds.
func (p *fieldPlace) child(f *shape.Field) *fieldPlace {
	p = p.owner
	if child := p.children[f]; child != nil {
		return child
	}
	child := &fieldPlace{Field: f, retyping: p.retyping, path: strings.TrimPrefix(p.path+"."+f.Name, "."), parent: p}
	for outer := child; outer != nil; outer = outer.parent {
		if outer.Type.Innermost() == f.Type.Innermost() {
			child.owner = outer
		}
	}
	if p.children == nil {
		p.children = map[*shape.Field]*fieldPlace{}
	}
	p.children[f] = child
	return child
}

// takes reports whether an old value of another type is carried over to the place.
func (p *fieldPlace) takes(from *shape.Type, value []byte) (bool, error) {
	if from.Innermost().Kind == shape.Opaque {
		outermost, _, _ := strings.Cut(p.path, ".")
		if slices.Contains(p.retyping.assigned, outermost) {
			return false, nil
		}
		return false, errs.New(errs.ErrInvalid, "only its plugin codec can store it, so it is not carried over: set it in the function, and pass migrate.Reset(%q)", p.path)
	}
	if convertible(from, p.Type, value) {
		return true, nil
	}
	if !isZero(from, value) && !spellsZero(p.Type, value) {
		p.doubt(from).lost++
	}
	return false, nil
}

// took notes a value that takes has accepted, as the new type has it.
func (p *fieldPlace) took(from *shape.Type, value []byte) {
	if content, _ := contentOf(p.Type, value); len(content) > 0 && p.Type.Target().Kind != shape.Map {
		p.doubt(from).filled = true
	}
}

func (p *fieldPlace) isReset() bool { return slices.Contains(p.retyping.reset, p.path) }

func (p *fieldPlace) doubt(from *shape.Type) *doubt {
	if p.retyping.doubts[p] == nil {
		p.retyping.doubts[p] = &doubt{from: from}
	}
	return p.retyping.doubts[p]
}

// check compares the documents of the new value before and after the function.
func (r *retyping) check(before, after []byte) error {
	was, err := r.doubted(before)
	if err != nil {
		return err
	}
	is, err := r.doubted(after)
	if err != nil {
		return err
	}
	places := slices.SortedFunc(maps.Keys(r.doubts), func(a, b *fieldPlace) int { return strings.Compare(a.path, b.path) })
	for _, p := range places {
		if err := r.doubts[p].check(p, was[p], is[p]); err != nil {
			return errs.InField(p.path, err)
		}
	}
	return nil
}

func (d *doubt) check(p *fieldPlace, before, after [][]byte) error {
	if d.lost > 0 && countZeros(p.Type, after) > countZeros(p.Type, before)-d.lost {
		return errs.New(errs.ErrInvalid, "its %s value does not carry over to %s, and the function left it zero: set it there, or if zero is meant, pass migrate.Reset(%q)",
			d.from, p.Type, p.path)
	}
	for i, value := range after[:min(len(before), len(after))] {
		was, _ := contentOf(p.Type, before[i])
		is, _ := contentOf(p.Type, value)
		if d.filled && len(was) > 0 && len(is) > len(was) && bytes.HasPrefix(is, was) {
			return errs.New(errs.ErrInvalid, "the old elements were carried over, and the function appended to them, which may repeat them: to start with none, pass migrate.Reset(%q)", p.path)
		}
	}
	return nil
}

func countZeros(t *shape.Type, values [][]byte) int {
	zeros := 0
	for _, value := range values {
		if isZero(t, value) {
			zeros++
		}
	}
	return zeros
}

// doubted returns a document's values at each place that is in doubt.
func (r *retyping) doubted(document []byte) (map[*fieldPlace][][]byte, error) {
	values := map[*fieldPlace][][]byte{}
	err := r.root.each(r.root.Type, document, func(p *fieldPlace, value []byte) {
		if r.doubts[p] != nil {
			values[p] = append(values[p], value)
		}
	})
	return values, err
}

// each visits the values of the places below p, in a value of the type t.
func (p *fieldPlace) each(t *shape.Type, value []byte, visit func(*fieldPlace, []byte)) error {
	p = p.owner
	switch {
	case len(p.children) == 0 || msgp.IsNil(value) && t.Kind != shape.Struct:
		return nil
	case t.Kind == shape.Pointer:
		return p.each(t.Elem, value, visit)
	case t.Kind == shape.List:
		return doc.Elements(value, func(element []byte) error { return p.each(t.Elem, element, visit) })
	case t.Kind == shape.Map:
		return doc.Pairs(value, func(_, element []byte) error { return p.each(t.Elem, element, visit) })
	}
	fields := map[string][]byte{}
	err := doc.Pairs(value, func(key, field []byte) error {
		name, _, err := doc.Name(key)
		fields[string(name)] = field
		return err
	})
	if err != nil {
		return err
	}
	for _, f := range t.Fields {
		child := p.children[f]
		if child == nil {
			continue
		}
		field := fields[f.Name]
		if field == nil {
			field = doc.Nil
		}
		visit(child, field)
		if err := child.each(f.Type, field, visit); err != nil {
			return err
		}
	}
	return nil
}

// checkReset refuses a name in Reset that is not that of a retyped field.
func (t Transform) checkReset() error {
	for _, path := range t.Reset {
		was := t.Old.Entity.FieldType(path)
		is := t.New.Entity.FieldType(path)
		if is == nil {
			return errs.InField(path, errs.New(errs.ErrInvalid, "Reset takes the stored name of a field of %s", t.New.Go))
		}
		if was != nil && was.Go == is.Go && carries(was, is) {
			return errs.InField(path, errs.New(errs.ErrInvalid, "Reset is for a field whose type changes: set this one to zero in the function"))
		}
	}
	return nil
}
