package schema

import (
	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// applyTextTags enters a field's fold and words options, once the key and all refs are known.
func (b *builder) applyTextTags(f taggedField) error {
	field := f.storedPath()
	if f.tag.Fold {
		if err := b.Entity.CheckFold(field); err != nil {
			return err
		}
		b.Entity.Folded = append(b.Entity.Folded, field)
	}
	if !f.tag.Words {
		return nil
	}
	if f.typ.Element().Kind != shape.String {
		return invalid("words needs a string or a list of them, not %s", f.typ)
	}
	b.Entity.Indexes = append(b.Entity.Indexes, catalog.Index{Fields: []string{field}, Kind: catalog.WordsIndex})
	return nil
}
