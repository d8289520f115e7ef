package browse

import (
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// Field describes a stored field, by its dotted path.
type Field struct {
	Name string   `json:"name"`
	Type string   `json:"type"`
	Tags []string `json:"tags,omitempty"`
}

// Describe lists an entity's fields. It goes into each struct type once.
func Describe(e *catalog.Entity) (fields []Field) {
	seen := map[*shape.Type]bool{}
	var walk func(prefix string, t *shape.Type)
	walk = func(prefix string, t *shape.Type) {
		if seen[t] {
			return
		}
		seen[t] = true
		for _, name := range Fields(t) {
			inner := t.Field(name).Type
			fields = append(fields, Field{Name: prefix + name, Type: inner.String(), Tags: tags(e, prefix+name)})
			walk(prefix+name+".", inner.Element())
		}
	}
	walk("", e.Type)
	return fields
}

// tags returns a field's tags, as its Go type would have them.
func tags(e *catalog.Entity, field string) (tags []string) {
	add := func(applies bool, tag string) {
		if applies {
			tags = append(tags, tag)
		}
	}
	add(field == e.Key, "key")
	add(field == e.Key && e.Auto, "auto")
	add(field == e.Version, "version")
	add(field == e.Expires, "expires")
	add(field == e.Created, "created")
	add(field == e.Updated, "updated")
	add(slices.Contains(e.Folded, field), "fold")
	add(slices.Contains(e.Clear, field), "clear")
	for _, x := range e.Indexes {
		if x.Kind != catalog.ValuesIndex {
			add(x.Fields[0] == field, string(x.Kind))
			continue
		}
		alone := slices.Equal(x.Fields, []string{field}) && !x.Partial()
		add(alone && x.Unique, "unique")
		add(alone && !x.Unique, "index")
	}
	for _, ref := range e.Refs {
		add(ref.Field == field, "ref="+ref.Entity)
		add(ref.Field == field && ref.OnDelete != "", "ondelete="+ref.OnDelete)
		add(ref.Field == field && ref.Required, "required")
	}
	return tags
}

// EntityTags returns the tags of an entity's _ field.
func EntityTags(e *catalog.Entity) (tags []string) {
	if e.Changes != 0 {
		tags = append(tags, e.ChangesTag())
	}
	if e.Encrypted {
		tags = append(tags, "encrypt")
	}
	if e.Compressed {
		tags = append(tags, "compress")
	}
	return tags
}

// Indexed reports whether the records with some value of a field can be found without a scan.
func Indexed(e *untyped.Entity, field string) bool {
	var keyParts []string
	e.KeyType().Leaves([]string{e.Key}, func(names []string, _ *shape.Type) { keyParts = append(keyParts, strings.Join(names, ".")) })
	if field == e.Key || field == keyParts[0] && e.Ordered() {
		return true
	}
	return slices.ContainsFunc(e.Indexes, func(x catalog.Index) bool { return x.LeadsWith(field) && !x.Building })
}
