package reshape

import (
	"slices"
	"strings"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// place is a field of a Retyping's new type, at one path. The places form a tree, which
// grows as documents reach them. In a struct that holds itself, one place stands for a
// field at every depth.
type place struct {
	*shape.Field
	retyping *Retyping
	// path is stored names, joined by dots.
	path   string
	parent *place
	// owner is the outermost place that holds the same struct. Only it has children.
	owner    *place
	children map[*shape.Field]*place
}

// child returns the place of a field of the struct that p holds.
func (p *place) child(f *shape.Field) *place {
	owner := p.owner
	if child := owner.children[f]; child != nil {
		return child
	}
	child := &place{Field: f, retyping: p.retyping, path: strings.TrimPrefix(owner.path+"."+f.Name, "."), parent: owner}
	for outer := child; outer != nil; outer = outer.parent {
		if outer.Type.Innermost() == f.Type.Innermost() {
			child.owner = outer
		}
	}
	if owner.children == nil {
		owner.children = map[*shape.Field]*place{}
	}
	owner.children[f] = child
	return child
}

func (p *place) isReset() bool { return slices.Contains(p.retyping.reset, p.path) }

// checkOpaque is for an old value that no document holds. That is safe only inside an
// unchanged field, which the caller copies from struct to struct.
func (p *place) checkOpaque() error {
	outermost, _, _ := strings.Cut(p.path, ".")
	if slices.Contains(p.retyping.unchanged, outermost) {
		return nil
	}
	return errs.New(errs.ErrInvalid, "only its plugin codec can store it, so it is not carried over: "+
		"set it in the function, and pass migrate.Reset(%q)", p.path)
}

// noteLost is told of an old value that the place's type cannot hold.
func (p *place) noteLost(oldType *shape.Type, value []byte) {
	if !isZero(oldType, value) && !parsesToZero(p.Type, value) {
		p.risk(oldType).lost++
	}
}

// noteConverted is told of a value that was converted to the place's type.
func (p *place) noteConverted(oldType *shape.Type, converted []byte) {
	content, _ := contentOf(p.Type, converted)
	if len(content) > 0 && p.Type.Target().Kind != shape.Map {
		p.risk(oldType).hasElements = true
	}
}

func (p *place) risk(oldType *shape.Type) *risk {
	risks := p.retyping.risks
	if risks[p] == nil {
		risks[p] = &risk{oldType: oldType}
	}
	return risks[p]
}

// walk visits the values of the places below p, in a value of the type t.
func (p *place) walk(t *shape.Type, value []byte, visit func(*place, []byte)) error {
	owner := p.owner
	switch {
	case len(owner.children) == 0 || msgp.IsNil(value) && t.Kind != shape.Struct:
		return nil
	case t.Kind == shape.Pointer:
		return owner.walk(t.Elem, value, visit)
	case t.Kind == shape.List:
		return doc.Elements(value, func(element []byte) error { return owner.walk(t.Elem, element, visit) })
	case t.Kind == shape.Map:
		return doc.Pairs(value, func(_, element []byte) error { return owner.walk(t.Elem, element, visit) })
	}
	return owner.walkStruct(t, value, visit)
}

// walkStruct visits a field that the value lacks as nil.
func (p *place) walkStruct(t *shape.Type, value []byte, visit func(*place, []byte)) error {
	fields := map[string][]byte{}
	err := doc.Pairs(value, func(key, field []byte) error {
		name, _, err := doc.Name(key)
		if err != nil {
			return err
		}
		fields[string(name)] = field
		return nil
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
		if err := child.walk(f.Type, field, visit); err != nil {
			return err
		}
	}
	return nil
}
