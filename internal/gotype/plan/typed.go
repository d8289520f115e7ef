package plan

import (
	"reflect"
	"sync"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// typedPlan is the plan for a type that an interface holds together with its name.
type typedPlan struct {
	held *doc.HeldType
	node *Node
}

var typedPlans sync.Map // from a reflect.Type to its *typedPlan

func typedPlanFor(t reflect.Type) (*typedPlan, error) {
	if known, ok := typedPlans.Load(t); ok {
		return known.(*typedPlan), nil
	}
	held, err := doc.HeldTypeOf(t)
	if err != nil {
		return nil, err
	}
	p := &typedPlan{held: held, node: heldNode(held.Type)}
	typedPlans.Store(t, p)
	return p, nil
}

// heldNode returns the node for a type in an interface, or nil for nil. Compile is not
// used, since no conversion of the application's may apply: the name alone says what is stored.
func heldNode(t *shape.Type) *Node {
	if t == nil {
		return nil
	}
	return &Node{
		Shape:       t,
		kind:        t.Kind,
		size:        t.Go.Size(),
		pointerFree: t.Kind == shape.Bool || t.Kind.Integer() || t.Kind.Float(),
		key:         heldNode(t.Key),
		elem:        heldNode(t.Elem),
	}
}

// typed writes what an interface holds, with the name of its type. That counts as a
// level of nesting.
func (e encoder) typed(dst []byte, held any) ([]byte, error) {
	value := reflect.ValueOf(held)
	p, err := typedPlanFor(value.Type())
	if err != nil && e.lenient {
		return msgp.AppendNil(dst), nil
	}
	if err != nil {
		return nil, err
	}
	if e, err = e.enter(dst); err != nil {
		return nil, err
	}
	addressable := reflect.New(value.Type())
	addressable.Elem().Set(value)
	return e.value(p.held.AppendHeader(dst), p.node, addressable.UnsafePointer())
}

// typed decodes what encoder.typed wrote.
func (d *Decoder) typed(into *any, b []byte) ([]byte, error) {
	held, b, err := doc.ReadTyped(b)
	if err != nil {
		return nil, err
	}
	p, err := typedPlanFor(held.Go)
	if err != nil {
		return nil, err
	}
	d.depth++
	if d.depth > doc.MaxDepth {
		return nil, doc.ErrTooDeep
	}
	value := reflect.New(held.Go)
	rest, err := d.value(p.node, value.UnsafePointer(), b)
	if err != nil {
		return nil, err
	}
	d.depth--
	*into = value.Elem().Interface()
	return rest, nil
}
