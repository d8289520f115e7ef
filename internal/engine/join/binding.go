// Package join loads the related records of join and backref fields: at once for the
// paths given to With, and on first use for lazy fields.
//
// It loads a level at a time. A level costs one bulk get, and one scan if it has backrefs.
package join

import (
	"reflect"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/gotype/schema"
)

// Binding is a Go type that is bound to its entity, and to the types of its relations.
type Binding struct {
	Model *schema.Model
	// Handle is nil until the entity is in the catalog.
	Handle *core.Handle
	// Links has one for each of the model's relations.
	Links []*Link

	// graph has all the bindings that [Bind] made together, without a scope. This one is,
	// or is a copy of, the one at place.
	graph []*Binding
	place int
}

// Name returns the entity's name.
func (b *Binding) Name() string { return b.Model.Entity.Name }

// Bind returns linked bindings for a model, which comes first, and for all the types
// that its relations reach.
func Bind(root *schema.Model, modelOf func(reflect.Type) (*schema.Model, error)) ([]*Binding, error) {
	bindings := []*Binding{{Model: root}}
	for i := 0; i < len(bindings); i++ { // the list grows
		source := bindings[i]
		for _, relation := range source.Model.Relations {
			target := slices.IndexFunc(bindings, func(b *Binding) bool { return b.Model.Go == relation.Target })
			if target < 0 {
				model, err := modelOf(relation.Target)
				if err != nil {
					return nil, err
				}
				target = len(bindings)
				bindings = append(bindings, &Binding{Model: model})
			}
			link, err := newLink(source, relation, bindings[target])
			if err != nil {
				return nil, err
			}
			source.Links = append(source.Links, link)
		}
	}
	for i, b := range bindings {
		b.graph = bindings
		b.place = i
	}
	return bindings, nil
}
