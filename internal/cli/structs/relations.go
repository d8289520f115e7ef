package structs

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// relation is a join or a backref field.
type relation struct {
	// names are those that it may have, the best first.
	names       []string
	goType, tag string
	isBackref   bool
}

// addRelations adds a join for each reference of m to an entity in the file and, if the store
// is ordered, a backref the other way.
func (g *generator) addRelations(m *model, ordered bool) {
	for _, ref := range m.Refs {
		i := slices.IndexFunc(g.models, func(other *model) bool { return other.Name == ref.Entity })
		list, inVariant := placeOf(m.Type, ref.Field)
		if i < 0 || inVariant || catalog.CheckRefs(m.Entity, g.models[i].Entity) != nil {
			continue
		}
		target := g.models[i]
		if m.message == nil {
			g.addJoin(m, ref, list, target)
		}
		if ordered && target.message == nil && m.CanLookUpBy(ref.Field) {
			g.addBackref(m, ref, target)
		}
	}
}

// placeOf returns the path of the innermost list that a field lies in, or "", and whether it lies in a variant.
func placeOf(t *shape.Type, field string) (list string, inVariant bool) {
	path := ""
	for name := range strings.SplitSeq(field, ".") {
		if t.Target().Kind == shape.List {
			list = path
		}
		inVariant = inVariant || t.Element().HoldsVariants()
		t = t.Element().Field(name).Type
		path = within(path, name)
	}
	return list, inVariant
}

// addJoin puts the join in the elements of the list that the ref lies in, or else in the entity.
func (g *generator) addJoin(m *model, ref catalog.Ref, list string, target *model) {
	goType := "*" + target.typeName
	keys := m.FieldType(ref.Field).Target()
	many := keys.Kind == shape.List
	if many && keys.Elem.Target().Kind == shape.List {
		return
	}
	goPath := g.goPath(m, ref.Field)
	if list != "" {
		goPath = strings.TrimPrefix(goPath, g.goPath(m, list)+".")
	}
	name := cmp.Or(roleOf(goPath), g.recordName(target))
	names := []string{name, name + "Record"}
	if many {
		goType = "[]" + goType
		names = []string{g.plural(name), g.singular(name) + "Records"}
	}
	m.relations[list] = append(m.relations[list], relation{names: names, goType: goType, tag: "join=" + goPath})
}

// addBackref names the field after the records that refer and, if that is not enough, their ref field.
func (g *generator) addBackref(m *model, ref catalog.Ref, target *model) {
	name := g.recordName(m)
	holder := "One"
	if !m.IsUnique(ref.Field) {
		name = g.plural(name)
		holder = "Many"
	}
	goPath := g.goPath(m, ref.Field)
	role := roleOf(goPath)
	names := []string{name, name + "By" + cmp.Or(role, "Key")}
	hasSibling := slices.ContainsFunc(m.Refs, func(other catalog.Ref) bool { return other.Entity == ref.Entity && other != ref })
	if m == target || hasSibling && role != g.recordName(target) {
		names = names[1:]
	}
	goType := g.qualified(module+"/lazy", holder) + "[" + m.typeName + "]"
	target.relations[""] = append(target.relations[""], relation{names: names, goType: goType, tag: "backref=" + goPath, isBackref: true})
}

// recordName returns what one of an entity's records is called.
func (g *generator) recordName(m *model) string { return g.singular(goName(m.Name)) }

// roleOf returns what a ref field calls its target: Author for Key.AuthorID, and "" for ID.
func roleOf(goPath string) string {
	name := goPath[strings.LastIndex(goPath, ".")+1:]
	for _, suffix := range []string{"UUIDs", "UUID", "IDs", "ID", "Keys", "Key"} {
		if stem, found := strings.CutSuffix(name, suffix); found {
			return stem
		}
	}
	return name
}
