package schema

import (
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
)

// applyEncryption applies the tags encrypt, compress and clear, once the indexes are known.
func (b *builder) applyEncryption() error {
	e := b.Entity
	e.Encrypted = b.entityTag.Encrypt
	e.Compressed = b.entityTag.Compress
	for _, f := range b.tagged {
		if !f.tag.Clear {
			continue
		}
		field := f.storedPath()
		hasField := func(x catalog.Index) bool { return slices.Contains(x.Fields, field) }
		if !e.Encrypted {
			return errs.InField(f.goPath, invalid("tag clear needs tag encrypt on the _ field"))
		}
		if field != e.Key && f.tag.Ref == "" && !slices.ContainsFunc(e.Indexes, hasField) {
			return errs.InField(f.goPath, invalid("tag clear is for the key or an indexed field: a record is encrypted as a whole"))
		}
		e.Clear = append(e.Clear, field)
	}
	if !e.IsClear(e.Key) {
		return errs.InField(b.Key.GoPath, invalid("keys are not encrypted: tag this one clear if it may show, "+
			"or make it a unique field beside an auto key"))
	}
	return nil
}
