// Package oldforms plans the conversion of fields that are stored in old forms (see
// shape.OldForm), and converts their documents.
//
// A key and the references to it must have one form. So the Go type of either converts
// all of them, also in entities that the program does not register.
package oldforms

import (
	"maps"
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/schema"
)

// Entity is the conversion of one entity.
type Entity struct {
	// Stored is its catalog entry, in whose type Old is set for all that is converted.
	Stored *catalog.Entity
	// Next takes the place of that entry.
	Next *catalog.Entity
	// Model is set for an entity with a plugin codec, whose documents only a Go type can make.
	Model *schema.Model

	// changed has the new type for each part of the stored one that has an old form in it.
	changed map[*shape.Type]*shape.Type
}

// entries is a catalog, by name.
type entries map[string]*catalog.Entity

func (c entries) lookup(name string) (*catalog.Entity, error) { return c.get(name), nil }

func (c entries) get(name string) *catalog.Entity {
	if c[name] == nil {
		return &catalog.Entity{Name: name}
	}
	return c[name]
}

// Plan returns the conversions that give a catalog the current forms, which the models have.
// They must be made together. There are none if the result would not be a valid catalog, or
// would not suit the models: the fields then stay in their old forms.
func Plan(all []*catalog.Entity, models []*schema.Model) ([]*Entity, error) {
	stored := entries{}
	for _, e := range all {
		stored[e.Name] = e
	}
	c := maps.Clone(stored)
	for _, model := range models {
		declared, err := model.StoredType(stored.lookup)
		if err != nil {
			return nil, err
		}
		c.mark(model.Entity.Name, declared)
		for _, ref := range model.Entity.Refs { // which the catalog may not have yet
			c.markKey(&catalog.Entity{Type: declared}, ref)
		}
	}
	for added := true; added; { // a key may itself hold a reference
		added = c.markAlongRefs()
	}

	var planned []*Entity
	next := maps.Clone(c)
	for _, name := range slices.Sorted(maps.Keys(c)) {
		if !c[name].Type.HasOldForms() {
			continue
		}
		e, err := newEntity(c[name])
		if err != nil {
			return nil, err
		}
		if !e.canRewrite(models) {
			return nil, nil
		}
		planned = append(planned, e)
		next[name] = e.Next
	}
	if !next.refsAgree(c) || !next.suits(models) {
		return nil, nil
	}
	return planned, nil
}

// mark notes the old forms that a declared type finds in an entity, and reports whether any is new.
func (c entries) mark(name string, declared *shape.Type) (added bool) {
	e := c.get(name)
	t := marked(e.Type, declared)
	if t == e.Type {
		return false
	}
	c[name] = e.Clone()
	c[name].Type = t
	return true
}

// markKey is mark for the key that a reference of source leads to.
func (c entries) markKey(source *catalog.Entity, ref catalog.Ref) (added bool) {
	field := source.FieldType(ref.Field)
	return field != nil && c.mark(ref.Entity, withOnly(c.get(ref.Entity).Key, field.Element()))
}

// markAlongRefs gives each key the old forms of the references to it, and those the key's.
func (c entries) markAlongRefs() (added bool) {
	for name, source := range c {
		for _, ref := range source.Refs {
			target := c.get(ref.Entity)
			if target.Type == nil {
				continue
			}
			inKey := c.markKey(source, ref)
			inRef := c.mark(name, withOnly(ref.Field, target.FieldType(target.Key)))
			added = added || inKey || inRef
		}
	}
	return added
}

func newEntity(stored *catalog.Entity) (_ *Entity, err error) {
	e := &Entity{Stored: stored, changed: map[*shape.Type]*shape.Type{}}
	t := current(stored.Type, e.changed)
	e.Next, err = stored.WithForms(t, func(old *shape.Type, value []byte) ([]byte, error) {
		return e.Append(nil, old, value)
	})
	if err != nil {
		return nil, err
	}
	for i := range e.Next.Indexes {
		e.Next.Indexes[i].Building = false // the conversion enters every record
	}
	return e, nil
}

// canRewrite reports whether the records can be given the next entry. It sets Model if that takes one.
func (e *Entity) canRewrite(models []*schema.Model) bool {
	if e.Stored.Message != "" || e.Next.Check() != nil {
		return false
	}
	if !e.Stored.NeedsType() {
		return true
	}
	for _, model := range models {
		if model.Entity.Name == e.Next.Name && e.Next.ReadableAs(model.Entity) == nil {
			e.Model = model
			return true
		}
	}
	return false
}

// refsAgree reports whether each key and reference that had an old form still has the other's type.
func (c entries) refsAgree(before entries) bool {
	for name, source := range before {
		for _, ref := range source.Refs {
			target := before.get(ref.Entity)
			if target.Type == nil || !source.FieldType(ref.Field).HasOldForms() && !target.FieldType(target.Key).HasOldForms() {
				continue
			}
			merged, err := shape.Merge(c[target.Name].FieldType(target.Key), c[name].FieldType(ref.Field).Element())
			if err != nil || merged.Partial || merged.Grew {
				return false
			}
		}
	}
	return true
}

// suits reports whether the models can be registered.
func (c entries) suits(models []*schema.Model) bool {
	for _, model := range models {
		if _, err := catalog.Merge(c.get(model.Entity.Name), model.Entity); err != nil {
			return false
		}
	}
	return true
}
