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

// readStruct compiles a struct and gathers its tags.
func (b *builder) readStruct() (err error) {
	opts := plan.Options{Tags: b.added, Entity: true, Lenient: true}
	if b.Plan, err = plan.Compile(b.Go, opts); err != nil {
		return err
	}
	// Only now is the codec known. The built-in ones must store every field.
	if name := b.Plan.Entity.Codec; name == "" || record.BuiltIn(name) {
		opts.Lenient = false
		if b.Plan, err = plan.Compile(b.Go, opts); err != nil {
			return err
		}
	}
	b.Entity.Type = b.Plan.Shape
	b.entity = tag.Entity{Name: b.Plan.Entity.Name, Codec: b.Plan.Entity.Codec}
	return b.gather(place{nodes: []*plan.Node{b.Plan}})
}

// place is a struct within the entity.
type place struct {
	nodes  []*plan.Node // from the entity to this struct
	names  []string     // the stored names that lead here
	prefix string       // the Go names, each followed by a dot
}

func (p place) node() *plan.Node { return p.nodes[len(p.nodes)-1] }

func (b *builder) gather(at place) error {
	for _, x := range at.node().Entity.Indexes {
		x.Fields = slices.Clone(x.Fields)
		for i := range x.Fields {
			x.Fields[i] = at.prefix + x.Fields[i]
		}
		b.entity.Indexes = append(b.entity.Indexes, x)
	}
	for _, f := range at.node().Fields {
		names := append(slices.Clip(at.names), f.Name())
		if f.Tag.Active() {
			b.tagged = append(b.tagged, tagged{f.Tag, at.prefix + f.GoName, names, f.Node.Shape})
		}
		inner := place{append(slices.Clip(at.nodes), f.Node.Element()), names, at.prefix + f.GoName + "."}
		if err := b.descend(inner, f); err != nil {
			return errs.InField(f.GoName, err)
		}
	}
	for _, f := range at.node().Unstored {
		if f.Tag.Relation() {
			if err := b.relation(at, f); err != nil {
				return errs.InField(f.GoName, err)
			}
		}
	}
	return nil
}

// descend gathers the tags inside the field f. The tags of another entity's
// struct are about that entity, so a field that holds one is a plain copy.
func (b *builder) descend(inner place, f *plan.Field) error {
	n := inner.node()
	switch {
	case n.Entity.Name != "" && b.addsBelow(inner.prefix):
		return invalid("it holds a copy of an entity, whose fields take no tags here: declare an index on the _ field, as index=%sFIELD", inner.prefix)
	case !hasTags(n, map[*plan.Node]bool{}):
		return nil
	case n.Entity.Codec != "":
		return invalid("a struct inside a record is stored in that record's codec: put codec=%s on the entity's _ field", n.Entity.Codec)
	case f.Node.Shape.Element().Kind != shape.Struct:
		return invalid("tags other than name and - do not work inside a map")
	case slices.Contains(inner.nodes[:len(inner.nodes)-1], n):
		return invalid("tags other than name and - do not work in a struct that contains itself")
	}
	return b.gather(inner)
}

func (b *builder) addsBelow(prefix string) bool {
	for path, text := range b.added {
		if f, _ := tag.ParseField(text); strings.HasPrefix(path, prefix) && f.Active() {
			return true
		}
	}
	return false
}

func hasTags(n *plan.Node, seen map[*plan.Node]bool) bool {
	if seen[n] || n.Entity.Name != "" {
		return false
	}
	seen[n] = true
	return len(n.Entity.Indexes) > 0 || n.Entity.Codec != "" || slices.ContainsFunc(slices.Concat(n.Fields, n.Unstored), func(f *plan.Field) bool {
		return f.Tag.Active() || f.Node != nil && hasTags(f.Node.Element(), seen)
	})
}
