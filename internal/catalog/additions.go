package catalog

import (
	"slices"

	"github.com/kvmap/kvmap/internal/format/shape"
)

// baseKinds are those that an entry of baseFormat or droppedFormat can have.
var baseKinds = []shape.Kind{
	shape.Bool, shape.Int8, shape.Int16, shape.Int32, shape.Int64, shape.Uint8, shape.Uint16, shape.Uint32, shape.Uint64,
	shape.Float32, shape.Float64, shape.String, shape.Bytes, shape.Time, shape.Binary, shape.Text, shape.JSON,
	shape.Pointer, shape.List, shape.Map, shape.Struct, shape.Any, shape.Opaque,
}

// usesAdditions reports whether the entry needs additionsFormat.
func (e *Entity) usesAdditions() bool {
	descendsOrIsPartial := func(tag Tag) bool { return tag.Descending != "" || tag.Where != "" }
	if slices.ContainsFunc(slices.Concat(e.tags(), e.Dropped), descendsOrIsPartial) {
		return true
	}
	return e.HasRequired() || e.comparesText() || e.Type.Contains(isAddedType)
}

// isAddedType reports whether t itself needs additionsFormat.
func isAddedType(t *shape.Type) bool {
	return t.Converted || t.WasPlain || !slices.Contains(baseKinds, t.Kind)
}
