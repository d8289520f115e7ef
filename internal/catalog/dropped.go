package catalog

import (
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/record"
)

// Tag is a property of an entry that comes from a struct tag, and that Merge adds to an
// entry which lacks it. Entity.Dropped lists those that Merge must not add back.
type Tag struct {
	// Text is as in a struct's tag, such as "unique" or "ondelete=cascade".
	Text string `json:"tag"`
	// Field is the field that has it. Those of an index are joined by plus signs.
	Field string `json:"field"`
	// Width counts the values that an index compares. If an indexed struct gains
	// fields, an index on it is a different one from that which was dropped.
	Width int `json:"width,omitempty"`
	// Descending has an index's descending fields, joined by plus signs, and Where its condition.
	Descending string `json:"descending,omitempty"`
	Where      string `json:"where,omitempty"`
}

// entityField is the blank field, which has the tags of the whole entity.
const entityField = "_"

func (e *Entity) tags() []Tag {
	var tags []Tag
	for _, codec := range e.Codecs {
		if !record.BuiltIn(codec) { // a built-in codec is never dropped: every program reads it
			tags = append(tags, Tag{Text: "codec=" + codec, Field: entityField})
		}
	}
	if e.Encrypted {
		tags = append(tags, Tag{Text: "encrypt", Field: entityField})
	}
	if e.Auto {
		tags = append(tags, Tag{Text: "auto", Field: e.Key})
	}
	if e.Version != "" {
		tags = append(tags, Tag{Text: "version", Field: e.Version})
	}
	tags = append(tags, e.historyTags()...)
	for _, field := range e.Folded {
		tags = append(tags, Tag{Text: "fold", Field: field})
	}
	for _, ref := range e.Refs {
		tags = append(tags, Tag{Text: "ref=" + ref.Entity, Field: ref.Field})
		if ref.enforced() {
			tags = append(tags, Tag{Text: "ondelete=" + ref.OnDelete, Field: ref.Field})
		}
		if ref.Required {
			tags = append(tags, Tag{Text: "required", Field: ref.Field})
		}
	}
	for _, x := range e.Indexes {
		tags = append(tags, e.indexTag(x))
	}
	return tags
}

func (e *Entity) indexTag(x Index) Tag {
	tag := Tag{Text: "index", Field: strings.Join(x.Fields, "+")}
	tag.Descending = strings.Join(x.Descending, "+")
	tag.Where = x.Where.String()
	if x.Kind != ValuesIndex {
		tag.Text = string(x.Kind)
	}
	if x.Unique {
		tag.Text = "unique"
	}
	for _, field := range x.Fields {
		tag.Width += len(scalarPaths(e.Type, field))
	}
	return tag
}

// provides reports whether e has a tag. A unique index serves as a plain one.
func (e *Entity) provides(tag Tag) bool {
	tags := e.tags()
	unique := tag
	unique.Text = "unique"
	if tag.Text == "index" && slices.Contains(tags, unique) {
		return true
	}
	return slices.Contains(tags, tag)
}

// RetireTags sets e.Dropped to the tags that the previous entry has or had dropped, and
// that e lacks. It leaves out those of fields that are gone, which Retired covers.
func (e *Entity) RetireTags(previous *Entity) {
	isGone := func(field string) bool { return field != entityField && !e.HasNested(field) }
	var dropped []Tag
	for _, tag := range slices.Concat(previous.Dropped, previous.tags()) {
		if e.provides(tag) || slices.Contains(dropped, tag) {
			continue
		}
		if !slices.ContainsFunc(strings.Split(tag.Field, "+"), isGone) {
			dropped = append(dropped, tag)
		}
	}
	e.Dropped = dropped
}

// checkNoDroppedTag refuses a program that declares a tag which a migration dropped.
// Adding the tag back would impose it on the other programs, and ignoring it would
// leave this one relying on something that is not enforced.
func (e *Entity) checkNoDroppedTag(declared *Entity) error {
	for _, tag := range e.Dropped {
		if slices.Contains(declared.tags(), tag) && !e.provides(tag) {
			return e.fieldError(tag.Field, errs.ErrSchema, "a migration has dropped its tag %q: "+
				"update this program, or to have the tag again, add a step that calls migrate.Redeclare", tag.Text)
		}
	}
	return nil
}
