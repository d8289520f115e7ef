package related

import (
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/entity"
)

// shortSuffixes has what ends the name of a ref field, and what its join usually has instead.
var shortSuffixes = [][2]string{{"ID", ""}, {"Id", ""}, {"_id", ""}, {"IDs", "s"}, {"Ids", "s"}, {"_ids", "s"}}

// ShortNames returns the usual names of a ref field's join, which the catalog does not keep:
// Customer for CustomerID, and both Home.City and City for Home.CityID.
func ShortNames(field string) []string {
	at := strings.LastIndexByte(field, '.') + 1
	for _, suffix := range shortSuffixes {
		stem, found := strings.CutSuffix(field[at:], suffix[0])
		if !found || stem == "" {
			continue
		}
		name := stem + suffix[1]
		return slices.Compact([]string{field[:at] + name, name})
	}
	return nil
}

// withShortNames adds to the stored relations the other names of the entity's ref fields: their
// short names and their targets'. It leaves out a name that would stand for two things.
func (e *Entity) withShortNames(all []relation) []relation {
	uses := map[string]int{}
	for _, f := range e.Schema.Type.Fields {
		uses[f.Name]++
	}
	for _, r := range all {
		uses[r.name]++
	}
	var short []relation
	for i := range e.Schema.References {
		ref := &e.Schema.References[i]
		names := ShortNames(ref.Field)
		if !slices.Contains(names, ref.Entity) {
			names = append(names, ref.Entity)
		}
		for _, name := range names {
			uses[name]++
			short = append(short, relation{name: name, open: func() (*Hop, error) { return e.followStored(ref) }})
		}
	}
	return append(all, slices.DeleteFunc(short, func(r relation) bool { return uses[r.name] > 1 })...)
}

// refersOnce reports whether at most one record of s can refer to a target by a ref field.
func refersOnce(s *entity.Schema, field string) bool {
	return s.Key == field || slices.ContainsFunc(s.Indexes, func(x catalog.Index) bool {
		return x.Unique && !x.Partial() && !x.Building && slices.Equal(x.Fields, []string{field})
	})
}

// hasSyntax returns a condition on the named relation, as the user of e would write one.
func (e *Entity) hasSyntax(name string) string {
	if e.binding == nil {
		return "'has " + name + " where …'"
	}
	return `Has("` + name + `", …)`
}
