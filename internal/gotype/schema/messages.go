package schema

import (
	"maps"
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/message"
	"github.com/kvmap/kvmap/internal/gotype/tag"
)

// readMessage describes a protobuf message and collects its tags. Generated code has
// no kv tags, so they all come from addedTags.
func (b *builder) readMessage() (err error) {
	support, err := message.Registered()
	if err != nil {
		return err
	}
	if b.entityTag, err = tag.ParseEntity(b.addedTags["_"]); err != nil {
		return errs.InField("_", err)
	}
	storedNames := map[string]string{}
	for _, path := range slices.Sorted(maps.Keys(b.addedTags)) {
		if path == "_" {
			continue
		}
		f, err := tag.ParseField(b.addedTags[path])
		if err != nil {
			return errs.InField(path, err)
		}
		if f.Skip || f.Relation() {
			return errs.InField(path, invalid("every field of a message is stored, so none can have -, join or backref"))
		}
		if f.Name != "" {
			storedNames[path] = f.Name
		}
		b.tagged = append(b.tagged, taggedField{tag: f, goPath: path})
	}
	if b.Message, err = support.Describe(b.Go, storedNames); err != nil {
		return err
	}
	b.Entity.Type = b.Message.Shape()
	b.Entity.Descriptor, b.Entity.Message = b.Message.Descriptor()
	for i := range b.tagged {
		f := &b.tagged[i]
		if f.names, f.typ, err = b.Entity.Type.Lookup(f.goPath); err != nil {
			return err
		}
	}
	return nil
}
