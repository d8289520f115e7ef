package schema

import (
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/plan"
	"github.com/kvmap/kvmap/internal/gotype/tag"
)

// readStruct compiles a struct and collects its tags.
func (b *builder) readStruct() (err error) {
	opts := plan.Options{Tags: b.addedTags, Entity: true, Lenient: true, Conversions: b.Source.Conversions}
	if b.Plan, err = plan.Compile(b.Go, opts); err != nil {
		return err
	}
	if err := b.keepOldForms(&opts); err != nil {
		return err
	}
	// The first pass was lenient because the codec was not yet known. A built-in
	// codec must be able to store every field, so for those, compile again.
	if name := b.Plan.Entity.Codec; name == "" || record.BuiltIn(name) {
		opts.Lenient = false
		if b.Plan, err = plan.Compile(b.Go, opts); err != nil {
			return err
		}
	} else if err := b.refuseConversions(name); err != nil {
		return err
	}
	b.Entity.Type = b.Plan.Shape
	b.entityTag = b.Plan.Entity
	b.entityTag.Indexes = nil // collectTags adds them
	return b.collectTags(nestedStruct{nodes: []*plan.Node{b.Plan}})
}

// refuseConversions refuses the application's conversions under a plugin codec, which is
// given the Go value itself.
func (b *builder) refuseConversions(codecName string) error {
	for _, f := range b.Plan.Fields {
		if f.Node.Uses(b.Source.Conversions) {
			return errs.InField(f.GoName, invalid("the codec %s would not apply Convert or Variants: use msgpack or json", codecName))
		}
	}
	return nil
}

// nestedStruct locates a struct within the entity, or is the entity itself.
type nestedStruct struct {
	nodes  []*plan.Node // from the entity to this struct
	names  []string     // the stored names that lead here
	prefix string       // the Go names, each followed by a dot
}

func (p nestedStruct) node() *plan.Node { return p.nodes[len(p.nodes)-1] }

// collectTags collects the composite indexes, tagged fields and relations of a struct
// and of those inside it.
func (b *builder) collectTags(at nestedStruct) error {
	for _, x := range at.node().Entity.Indexes {
		x.Fields = slices.Clone(x.Fields)
		for i, part := range x.Fields {
			field, descends := strings.CutPrefix(part, "-")
			x.Fields[i] = at.prefix + field
			if descends {
				x.Fields[i] = "-" + x.Fields[i]
			}
		}
		b.entityTag.Indexes = append(b.entityTag.Indexes, x)
	}
	for _, f := range at.node().Fields {
		names := append(slices.Clip(at.names), f.Name())
		goPath := at.prefix + f.GoName
		if f.Tag.HasEffect() {
			b.tagged = append(b.tagged, taggedField{tag: f.Tag, goPath: goPath, names: names, typ: f.Node.Shape})
		}
		inner := nestedStruct{nodes: append(slices.Clip(at.nodes), f.Node.Element()), names: names, prefix: goPath + "."}
		if err := b.collectTagsInside(inner, f); err != nil {
			return errs.InField(f.GoName, err)
		}
	}
	for _, f := range at.node().Unstored {
		if f.Tag.Relation() {
			if err := b.addRelation(at, f); err != nil {
				return errs.InField(f.GoName, err)
			}
		}
	}
	return nil
}

// collectTagsInside collects the tags inside the field f, and refuses those that cannot
// work there. If f holds another entity's struct, its tags are about that entity, and
// are ignored.
func (b *builder) collectTagsInside(inner nestedStruct, f *plan.Field) error {
	n := inner.node()
	switch {
	case n.Entity.Name != "" && b.addsTagsUnder(inner.prefix):
		return invalid("it holds a copy of an entity, whose fields take no tags here: "+
			"declare an index on the _ field, as index=%sFIELD", inner.prefix)
	case !hasTags(n, map[*plan.Node]bool{}):
		return nil
	case n.Entity.Codec != "":
		return invalid("a struct inside a record is stored in that record's codec: put codec=%s on the entity's _ field", n.Entity.Codec)
	case n.Entity.Changes != 0:
		return invalid("a struct inside a record has no log of its own: put changes on the entity's _ field")
	case n.Entity.Encrypt || n.Entity.Compress:
		return invalid("a record is encrypted or compressed as a whole: put the tag on the entity's _ field")
	case f.Node.Shape.Element().Kind != shape.Struct:
		return invalid("tags other than name and - do not work inside a map")
	case slices.Contains(inner.nodes[:len(inner.nodes)-1], n):
		return invalid("tags other than name and - do not work in a struct that contains itself")
	}
	return b.collectTags(inner)
}

// addsTagsUnder reports whether an added tag does more than name or skip a field under a Go path.
func (b *builder) addsTagsUnder(prefix string) bool {
	for path, text := range b.addedTags {
		if !strings.HasPrefix(path, prefix) {
			continue
		}
		f, _ := tag.ParseField(text) // plan.Compile has reported any bad tag
		if f.HasEffect() {
			return true
		}
	}
	return false
}

// hasTags reports whether collectTags would find anything in n.
func hasTags(n *plan.Node, seen map[*plan.Node]bool) bool {
	if seen[n] || n.Entity.Name != "" {
		return false
	}
	seen[n] = true
	if len(n.Entity.Indexes) > 0 || n.Entity.Codec != "" || n.Entity.Changes != 0 || n.Entity.Encrypt || n.Entity.Compress {
		return true
	}
	for _, f := range slices.Concat(n.Fields, n.Unstored) {
		if f.Tag.HasEffect() || f.Node != nil && hasTags(f.Node.Element(), seen) {
			return true
		}
	}
	return false
}
