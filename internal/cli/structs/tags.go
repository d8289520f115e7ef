package structs

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/gotype/tag"
)

// addTags gives a model the tags and options that declare its entry.
func (g *generator) addTags(m *model) {
	m.Refs = slices.DeleteFunc(m.Refs, func(ref catalog.Ref) bool { return !g.canDeclareRef(m, ref) })
	m.Indexes = g.declarableIndexes(m)

	m.entityTag = []string{"entity=" + m.Name}
	if m.Codec() != m.defaultCodec() {
		m.entityTag = append(m.entityTag, "codec="+m.Codec())
	}
	if m.Changes == tag.DefaultRetention {
		m.entityTag = append(m.entityTag, "changes")
	} else if m.Changes != 0 {
		m.entityTag = append(m.entityTag, m.ChangesTag())
	}
	if m.Compressed {
		m.entityTag = append(m.entityTag, "compress")
	}
	g.tagField(m, m.Key, "key")
	if m.Auto {
		g.tagField(m, m.Key, "auto")
	}
	g.tagField(m, m.Version, "version")
	g.tagField(m, m.Expires, "expires")
	g.tagField(m, m.Created, "created")
	g.tagField(m, m.Updated, "updated")
	for _, ref := range m.Refs {
		g.addRef(m, ref)
	}
	for _, x := range m.Indexes {
		g.addIndex(m, x)
	}
	for _, field := range m.Folded {
		g.tagField(m, field, "fold")
	}
	g.addEncryption(m)
}

func (m *model) defaultCodec() string {
	if m.message != nil {
		return record.Protobuf
	}
	return record.Msgpack
}

// tagField adds an option to a field's tag, if the file has such a field.
func (g *generator) tagField(m *model, field, option string) {
	if g.declares(m, field) {
		m.fieldTags[field] = append(m.fieldTags[field], option)
	}
}

// canDeclareRef refuses a field with a role that allows no ref tag, which another program may have given it.
func (g *generator) canDeclareRef(m *model, ref catalog.Ref) bool {
	hasRole := m.Auto && ref.Field == m.Key || slices.Contains([]string{m.Version, m.Expires, m.Created, m.Updated}, ref.Field)
	return !hasRole && tag.CheckEntity(ref.Entity) == nil && g.declares(m, ref.Field) && g.canBeKey(m.FieldType(ref.Field).Element())
}

func (g *generator) addRef(m *model, ref catalog.Ref) {
	g.tagField(m, ref.Field, "ref="+ref.Entity)
	if ref.Required {
		g.tagField(m, ref.Field, "required")
	}
	// Where the store has no index for it, ondelete would add one.
	if slices.Contains([]string{tag.Restrict, tag.Cascade, tag.Unlink}, ref.OnDelete) && m.CanLookUpBy(ref.Field) {
		g.tagField(m, ref.Field, "ondelete="+ref.OnDelete)
	}
}

func (m *model) isRef(field string) bool {
	return slices.ContainsFunc(m.Refs, func(ref catalog.Ref) bool { return ref.Field == field })
}

// declarableIndexes returns the indexes that would be declared just as they are stored. Programs
// with different tags can leave two of one name, of which a struct may declare only one.
func (g *generator) declarableIndexes(m *model) (indexes []catalog.Index) {
	for _, x := range m.Indexes {
		refs := slices.DeleteFunc(slices.Clone(x.Fields), func(field string) bool { return !m.isRef(field) })
		if !m.InForce(x) || !g.declares(m, x.ReadFields()...) || x.Unique && !slices.Equal(x.Optional, refs) {
			continue
		}
		same := slices.IndexFunc(indexes, x.SameAs)
		if same < 0 {
			indexes = append(indexes, x)
		} else if x.Unique {
			indexes[same] = x
		}
	}
	return indexes
}

func (g *generator) addIndex(m *model, x catalog.Index) {
	option := "index"
	if x.Unique {
		option = "unique"
	}
	fields := x.WithoutCondition().NameBy(func(field string) string { return g.goPath(m, field) })
	switch {
	case x.Kind == catalog.WordsIndex:
		g.tagField(m, x.Fields[0], "words")
	case x.Partial():
		call := fmt.Sprintf("mapper.%s(%q, %s)", capitalize(option), fields, g.conditions(m, x.Where))
		m.options = append(m.options, call)
	case len(x.Fields) == 1 && len(x.Descending) == 0 && m.takesOption(x.Fields[0], option):
		g.tagField(m, x.Fields[0], option)
	default:
		m.entityTag = append(m.entityTag, option+"="+fields)
	}
}

// takesOption reports whether an option can go in a field's own tag. That of a nested field
// does so only beside others, since a struct without tags can be used in several places.
func (m *model) takesOption(field, option string) bool {
	options := m.fieldTags[field]
	if len(options) == 0 {
		return !strings.Contains(field, ".")
	}
	_, err := tag.ParseField(strings.Join(options, ",") + "," + option)
	return err == nil
}

// addEncryption leaves out encrypt unless each field that is clear can be tagged so.
func (g *generator) addEncryption(m *model) {
	cannotBeTagged := func(field string) bool {
		isIndexed := slices.ContainsFunc(m.Indexes, func(x catalog.Index) bool { return slices.Contains(x.Fields, field) })
		return field != m.Key && !m.isRef(field) && !isIndexed
	}
	if !m.Encrypted || slices.ContainsFunc(m.Clear, cannotBeTagged) {
		return
	}
	m.entityTag = append(m.entityTag, "encrypt")
	for _, field := range m.Clear {
		g.tagField(m, field, "clear")
	}
}

// tagOption returns the argument of Register that tags a field which has no declaration in the file.
func tagOption(goPath string, options []string) string {
	return fmt.Sprintf("mapper.Tag(%q, %q)", goPath, strings.Join(options, ","))
}
