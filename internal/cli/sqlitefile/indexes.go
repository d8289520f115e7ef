package sqlitefile

import (
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// addIndexes declares the table's indexes, and those that its references need.
func (p *plan) addIndexes(t *table) {
	for _, x := range t.indexes {
		if x.primary && !t.hasAddedKey() {
			continue
		}
		if why := p.whyNoIndex(t, x); why != "" {
			p.leaveOut(t, x.String(), why)
			continue
		}
		t.addIndex(p.convertIndex(t, x))
	}
	for _, ref := range t.entity.Refs {
		leads := func(x catalog.Index) bool { return x.LeadsWith(ref.Field) }
		if ref.Field != t.key[0].path && !slices.ContainsFunc(t.entity.Indexes, leads) {
			t.addIndex(catalog.Index{Fields: []string{ref.Field}})
		}
	}
}

func (p *plan) whyNoIndex(t *table, x *index) string {
	switch {
	case x.hasExpression():
		return "kvmap indexes fields, and this has an expression"
	case slices.ContainsFunc(x.columns(), func(c *column) bool { return c.kind == shape.Any }):
		return "a field of type any cannot be indexed"
	case keySize(x.columns())+keySize(t.key) > p.maxKey:
		return "its values are longer than the store allows in an index"
	}
	return ""
}

func (p *plan) convertIndex(t *table, x *index) catalog.Index {
	converted := catalog.Index{Unique: x.unique}
	if x.where != nil {
		var ok bool
		converted.Where, ok = p.convertCondition(t, x.where)
		if !ok {
			converted.Unique = false
			p.leaveOut(t, "WHERE "+x.where.String()+" of the "+x.String(),
				"kvmap cannot express it, so the index has every record, and is not unique")
		}
	}
	for _, part := range x.parts {
		field := part.column.path
		if slices.Contains(converted.Fields, field) {
			continue
		}
		converted.Fields = append(converted.Fields, field)
		if part.descending {
			converted.Descending = append(converted.Descending, field)
		}
		if converted.Unique && t.isRef(field) {
			converted.Optional = append(converted.Optional, field)
		}
	}
	return converted
}

// addIndex keeps one of several indexes with the same parts: a unique one, if there is one.
func (t *table) addIndex(x catalog.Index) {
	i := slices.IndexFunc(t.entity.Indexes, x.SameAs)
	switch {
	case i < 0:
		t.entity.Indexes = append(t.entity.Indexes, x)
	case x.Unique:
		t.entity.Indexes[i] = x
	}
}
