package structs

import (
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/tag"
)

// member is a stored field with its Go name. That of a variant is its stored name.
type member struct {
	*shape.Field
	// goName is empty if Go cannot declare the field. Writes then keep it, as any that a program lacks.
	goName string
}

// membersOf returns the fields of a stored struct, which have the same names wherever it is used.
func (g *generator) membersOf(t *shape.Type) []member {
	if known, ok := g.members[t]; ok {
		return known
	}
	members := make([]member, len(t.Fields))
	taken := namespace{}
	for i, f := range t.Fields {
		members[i].Field = f
		if canDeclare(t, i) && (t.HoldsVariants() || goName(f.Name) == f.Name) {
			members[i].goName = taken.claim(f.Name)
		}
	}
	// The fields that need another name take what the rest have left.
	for i, f := range t.Fields {
		if canDeclare(t, i) && members[i].goName == "" {
			members[i].goName = taken.claim(goName(f.Name))
		}
	}
	g.members[t] = members
	return members
}

// canDeclare reports whether a tag can give the name of the ith field of owner, and Go its type.
func canDeclare(owner *shape.Type, i int) bool {
	f := owner.Fields[i]
	if parsed, err := tag.ParseField("name=" + f.Name); err != nil || parsed.Name != f.Name {
		return false
	}
	if owner.HoldsVariants() && !hasOwnType(owner.Fields[:i], f) {
		return false
	}
	for t := f.Type; t != nil; t = t.Elem {
		if t.Kind == shape.Opaque || t.Key != nil && t.Key.Kind == shape.Bytes && t.Key.Len == 0 {
			return false
		}
	}
	return true
}

// goPath returns the dotted Go names for a stored path, or "" if the file does not declare that field.
func (g *generator) goPath(m *model, path string) string {
	if m.message != nil {
		return m.message.goPath(m.Type, path)
	}
	var names []string
	t := m.Type
	for name := range strings.SplitSeq(path, ".") {
		members := g.membersOf(t.Element())
		i := slices.IndexFunc(members, func(f member) bool { return f.Name == name })
		if i < 0 || members[i].goName == "" {
			return ""
		}
		names = append(names, members[i].goName)
		t = members[i].Type
	}
	return strings.Join(names, ".")
}

// declares reports whether the file has all of some fields.
func (g *generator) declares(m *model, paths ...string) bool {
	return !slices.ContainsFunc(paths, func(path string) bool { return g.goPath(m, path) == "" })
}

// within returns the path of a field of the struct at a path, which is empty for the entity.
func within(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}
