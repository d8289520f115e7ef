package schema

import (
	"errors"
	"reflect"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/plan"
)

// Source is all that a model is built from.
type Source struct {
	Go reflect.Type
	// Tags adds to the type's tags, by dotted Go names.
	Tags map[string]string
	// Indexes adds to those of the tags.
	Indexes []Index
	// Conversions are the application's own.
	Conversions map[reflect.Type]*plan.Conversion
}

// Lookup returns an entity's catalog entry, which has no Type if it is not stored.
type Lookup func(name string) (*catalog.Entity, error)

// Build returns the model, in which a field that the catalog has in an old form keeps that
// form. It calls stored only for a type that has conversions. If stored is nil, every
// field gets its current form.
func (s Source) Build(stored Lookup) (*Model, error) {
	b := builder{Model: &Model{Go: s.Go, Source: s, Entity: new(catalog.Entity)}, addedTags: s.Tags, stored: stored}
	if err := b.build(); err != nil {
		return nil, errs.InRecord(s.Go.String(), nil, err)
	}
	return b.Model, nil
}

// keepOldForms compiles the struct again beside its stored type. If that has old forms, the
// result becomes the plan, and opts is changed to give it.
func (b *builder) keepOldForms(opts *plan.Options) error {
	if b.stored == nil || b.Plan.Entity.Name == "" || !b.Plan.Shape.HasConversions() {
		return nil
	}
	entry, err := b.stored(b.Plan.Entity.Name)
	if err != nil {
		return err
	}
	var lookupErr error
	beside := *opts
	beside.Stored = entry.Type
	beside.StoredKey = func(name string) *shape.Type {
		target, err := b.stored(name)
		if err != nil || target.Type == nil {
			lookupErr = errors.Join(lookupErr, err)
			return nil
		}
		return target.FieldType(target.Key)
	}
	kept, err := plan.Compile(b.Go, beside)
	if err := errors.Join(lookupErr, err); err != nil {
		return err
	}
	if kept.FollowsCatalog() {
		b.Plan = kept
		*opts = beside
	}
	return nil
}
