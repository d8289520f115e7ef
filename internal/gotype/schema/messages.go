package schema

import (
	"maps"
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/message"
	"github.com/kvmap/kvmap/internal/gotype/tag"
)

// readMessage describes a protobuf message, whose tags are all added ones.
func (b *builder) readMessage() (err error) {
	support, err := message.Registered()
	if err != nil {
		return err
	}
	if b.entity, err = tag.ParseEntity(b.added["_"]); err != nil {
		return errs.InField("_", err)
	}
	names := map[string]string{}
	for _, path := range slices.Sorted(maps.Keys(b.added)) {
		if path == "_" {
			continue
		}
		f, err := tag.ParseField(b.added[path])
		if err == nil && (f.Skip || f.Relation()) {
			err = invalid("every field of a message is stored, so none can have -, join or backref")
		}
		if err != nil {
			return errs.InField(path, err)
		}
		if f.Name != "" {
			names[path] = f.Name
		}
		b.tagged = append(b.tagged, tagged{tag: f, goPath: path})
	}
	if b.Message, err = support.Describe(b.Go, names); err != nil {
		return err
	}
	b.Entity.Type = b.Message.Shape()
	b.Entity.Descriptor, b.Entity.Message = b.Message.Descriptor()
	for i := range b.tagged {
		f := &b.tagged[i]
		if f.names, f.t, err = b.Entity.Type.Lookup(f.goPath); err != nil {
			return err
		}
	}
	return nil
}
