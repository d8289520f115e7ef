package catalog

import (
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/tag"
)

// HasRequired reports whether one of the entity's references is required.
func (e *Entity) HasRequired() bool {
	return slices.ContainsFunc(e.Refs, func(r Ref) bool { return r.Required })
}

// mergeRequired has writers enforce the references that gain required. It follows
// mergeRefs, so the result has every declared reference.
func (m *merger) mergeRequired() error {
	for i := range m.result.Entity.Refs {
		ref := &m.result.Entity.Refs[i]
		if !m.declared.Requires(ref.Field) || m.stored.Requires(ref.Field) {
			continue
		}
		ref.Required = true
		ref.Unchecked = true
		m.result.Changed = true
	}
	return nil
}

// Requires reports whether a field is a required reference.
func (e *Entity) Requires(field string) bool {
	return slices.ContainsFunc(e.Refs, func(r Ref) bool { return r.Field == field && r.Required })
}

// checkRequired refuses a required reference that ondelete=unlink would set to zero.
// Only a slice can lose a key and still have others.
func (e *Entity) checkRequired(ref Ref) error {
	if !ref.Required || ref.OnDelete != tag.Unlink {
		return nil
	}
	path, err := doc.Resolve(e.Type, ref.Field, false)
	if err != nil {
		return err
	}
	if path.Type.Kind == shape.List && path.Type.Len == 0 {
		return nil
	}
	return e.fieldError(ref.Field, errs.ErrInvalid,
		"tags required and ondelete=unlink contradict each other, except on a slice: use restrict or cascade")
}
