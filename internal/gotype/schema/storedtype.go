package schema

import (
	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// StoredType returns the model's type with the old forms that the catalog has, even if its
// tags would not be valid with those.
func (m *Model) StoredType(stored Lookup) (*shape.Type, error) {
	if !m.Entity.Type.HasConversions() {
		return m.Entity.Type, nil
	}
	b := builder{Model: &Model{Go: m.Go, Source: m.Source, Entity: new(catalog.Entity)}, addedTags: m.Source.Tags, stored: stored}
	if err := b.readStruct(); err != nil {
		return nil, err
	}
	return b.Entity.Type, nil
}
