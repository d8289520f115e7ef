package schema

import (
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/tag"
)

// addIndexes declares the indexes of single fields, the composite ones, those of options, and then
// any that an ondelete option still needs to find the records that refer to a key.
func (b *builder) addIndexes() error {
	for _, f := range b.tagged {
		if err := b.applyTextTags(f); err != nil {
			return errs.InField(f.goPath, err)
		}
		if !f.tag.Index && !f.tag.Unique {
			continue
		}
		if err := b.addIndex(catalog.Index{Fields: []string{f.storedPath()}, Unique: f.tag.Unique}); err != nil {
			return errs.InField(f.goPath, err)
		}
	}
	for _, composite := range b.entityTag.Indexes {
		if err := b.addComposite(composite, nil); err != nil {
			return err
		}
	}
	for _, x := range b.Source.Indexes {
		if err := b.addOptionIndex(x); err != nil {
			return err
		}
	}
	for _, f := range b.tagged {
		if f.tag.OnDelete == tag.Unlink && b.inKey(f.storedPath()) {
			return errs.InField(f.goPath, invalid("ondelete=unlink would change the record's key: use cascade or restrict"))
		}
		if f.tag.OnDelete != "" && !b.Entity.CanLookUpBy(f.storedPath()) {
			b.Entity.Indexes = append(b.Entity.Indexes, catalog.Index{Fields: []string{f.storedPath()}})
		}
	}
	return nil
}

func (b *builder) addComposite(composite tag.Composite, where catalog.Conditions) error {
	index := catalog.Index{Unique: composite.Unique, Where: where}
	for _, part := range composite.Fields {
		goPath, descends := strings.CutPrefix(part, "-")
		names, _, err := b.Entity.Type.Lookup(goPath)
		if err != nil {
			return err
		}
		field := strings.Join(names, ".")
		index.Fields = append(index.Fields, field)
		if descends {
			index.Descending = append(index.Descending, field)
		}
	}
	if err := b.addIndex(index); err != nil {
		return errs.InField(strings.Join(composite.Fields, "+"), err)
	}
	return nil
}

// addIndex checks and declares an index on stored fields. The catalog gives it its ID.
func (b *builder) addIndex(index catalog.Index) error {
	lists := 0
	for i, field := range index.Fields {
		path := b.path(field, true)
		if path.Many {
			lists++
		}
		switch {
		case path.Type.Width() == 0:
			return invalid("a %s cannot be indexed, since its values have no order: %s", path.Type, path.Type.OrderAdvice())
		case lists > 1:
			return invalid("an index can have only one field that is, or lies in, a list")
		case slices.Contains(index.Fields[:i], field):
			return invalid("the index names a field twice")
		}
		if index.Unique && b.Ref(field) != nil { // a zero ref means none, and may repeat
			index.Optional = append(index.Optional, field)
		}
	}
	if slices.ContainsFunc(b.Entity.Indexes, index.SameAs) {
		return invalid("the same index is declared twice")
	}
	b.Entity.Indexes = append(b.Entity.Indexes, index)
	return nil
}
