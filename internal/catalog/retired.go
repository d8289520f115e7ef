package catalog

import (
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// RetireFields adds to e.Retired the fields of a previous type that e lacks, and removes
// those that e has again. previous may be nil.
func (e *Entity) RetireFields(previous *shape.Type) {
	retired := slices.Clone(e.Retired)
	if previous != nil {
		retired = append(retired, lostFields(previous, e.Type)...)
	}
	slices.Sort(retired)
	retired = slices.Compact(retired)
	e.Retired = slices.DeleteFunc(retired, e.HasNested)
}

// checkNotRetired refuses a program that still declares an entity, a field or a tag
// that a migration removed. Adding an entity or a field again would show that program
// empty data, and hide its writes from the others.
func (e *Entity) checkNotRetired(declared *Entity) error {
	const remedy = "update this program, or to use the name anew, declare it with a migration"
	if e.Gone != "" {
		return e.schemaError("a migration has %s: %s", e.Gone, remedy)
	}
	for _, field := range e.Retired {
		if declared.HasNested(field) {
			return e.fieldError(field, errs.ErrSchema, "a migration has renamed or dropped it: %s", remedy)
		}
	}
	return e.checkNoDroppedTag(declared)
}
