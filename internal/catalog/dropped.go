package catalog

import (
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/record"
)

// Tag is something that an entry declares, and that Merge would add to one which lacks it.
type Tag struct {
	// Text is as in a struct's tag, such as "unique" or "ondelete=cascade".
	Text string `json:"tag"`
	// Field is the field that has it. Those of an index are joined by plus signs.
	Field string `json:"field"`
	// Width counts the values that an index compares. One on a struct that has gained
	// fields is another index.
	Width int `json:"width,omitempty"`
}

// entityField is the blank field, which has the tags of the whole entity.
const entityField = "_"

func (e *Entity) tags() []Tag {
	var tags []Tag
	for _, codec := range e.Codecs {
		if !record.BuiltIn(codec) { // every program reads the others
			tags = append(tags, Tag{Text: "codec=" + codec, Field: entityField})
		}
	}
	if e.Auto {
		tags = append(tags, Tag{Text: "auto", Field: e.Key})
	}
	if e.Version != "" {
		tags = append(tags, Tag{Text: "version", Field: e.Version})
	}
	for _, ref := range e.Refs {
		tags = append(tags, Tag{Text: "ref=" + ref.Entity, Field: ref.Field})
		if ref.OnDelete != "" {
			tags = append(tags, Tag{Text: "ondelete=" + ref.OnDelete, Field: ref.Field})
		}
	}
	for _, x := range e.Indexes {
		tags = append(tags, e.indexTag(x))
	}
	return tags
}

func (e *Entity) indexTag(x Index) Tag {
	tag := Tag{Text: "index", Field: x.name()}
	if x.Unique {
		tag.Text = "unique"
	}
	for _, field := range x.Fields {
		tag.Width += len(leaves(e.Type, field))
	}
	return tag
}

// provides reports whether e has a tag. A unique index serves as a plain one.
func (e *Entity) provides(tag Tag) bool {
	tags := e.tags()
	if tag.Text == "index" && slices.Contains(tags, Tag{"unique", tag.Field, tag.Width}) {
		return true
	}
	return slices.Contains(tags, tag)
}

// RetireTags notes in e the tags that was has or had, and that e lacks. It leaves
// out those of fields that are gone, since their names are retired.
func (e *Entity) RetireTags(was *Entity) {
	lacks := func(field string) bool { return field != entityField && !e.Holds(field) }
	var dropped []Tag
	for _, tag := range slices.Concat(was.Dropped, was.tags()) {
		if !e.provides(tag) && !slices.Contains(dropped, tag) && !slices.ContainsFunc(strings.Split(tag.Field, "+"), lacks) {
			dropped = append(dropped, tag)
		}
	}
	e.Dropped = dropped
}

// admitsTags refuses a tag that a migration dropped. Adding it would bind the other
// programs, and ignoring it would leave this one relying on what nothing enforces.
func (e *Entity) admitsTags(declared *Entity) error {
	for _, tag := range e.Dropped {
		if slices.Contains(declared.tags(), tag) && !e.provides(tag) {
			return &errs.Error{Entity: e.Name, Field: tag.Field, Err: errs.New(errs.ErrSchema,
				"a migration has dropped its tag %q: update this program, or to have the tag again, add a step that calls migrate.Redeclare", tag.Text)}
		}
	}
	return nil
}
