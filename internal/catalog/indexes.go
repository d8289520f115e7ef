package catalog

import (
	"slices"
	"strconv"
	"strings"

	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// IndexKind says what an index holds of its fields.
type IndexKind string

// The kinds of index. Each but the first is named as the tag that declares it.
const (
	// ValuesIndex holds the values of its fields.
	ValuesIndex IndexKind = ""
	// WordsIndex holds the words of its one field.
	WordsIndex IndexKind = "words"
)

// Index is the definition of an index. Package index derives its entries.
type Index struct {
	// ID is part of the name of the index's space. An entity never uses one twice.
	ID     int       `json:"id"`
	Fields []string  `json:"fields"`
	Kind   IndexKind `json:"kind,omitempty"`
	Unique bool      `json:"unique,omitempty"`
	// Descending are the fields that it sorts in reverse.
	Descending []string `json:"descending,omitempty"`
	// Where has the conditions of a partial index, which a record must meet to be in it.
	Where Conditions `json:"where,omitempty"`
	// Folded are the fields whose values it holds or tests folded, sorted.
	Folded []string `json:"folded,omitempty"`
	// Optional are the references among the fields of a unique index. A zero reference
	// points to nothing, so several records may have it.
	Optional []string `json:"optional,omitempty"`
	// Building says that writers maintain the index, but older records may not be in it yet.
	Building bool `json:"building,omitempty"`
}

// Serves reports whether x does all that the other index does. A unique index serves
// as a plain one on the same fields.
func (x Index) Serves(other Index) bool {
	if !x.SameAs(other) || !slices.Equal(x.Folded, other.Folded) {
		return false
	}
	return !other.Unique || x.Unique && slices.Equal(x.Optional, other.Optional)
}

// SameAs reports whether two definitions are of one index, which a type may declare only
// once. They may differ in what the fields' other tags decide, and in being unique.
func (x Index) SameAs(other Index) bool { return x.Name() == other.Name() }

// Name identifies the index within its entity, in migrations, messages and the command
// line: "Tenant+-Created", "Email where DeletedAt = nil", or "words(Body)".
func (x Index) Name() string { return x.NameBy(func(field string) string { return field }) }

// NameBy is Name with other names for the stored fields, such as their Go names.
func (x Index) NameBy(fieldName func(field string) string) string {
	return x.name(fieldName, valueText)
}

// NameInPlan is NameBy with ? for the values of a condition. A query that uses a partial index
// repeats those values, and a plan goes into logs and traces.
func (x Index) NameInPlan(fieldName func(field string) string) string {
	return x.name(fieldName, placeholder)
}

func (x Index) name(fieldName func(field string) string, show func(value []byte) string) string {
	parts := make([]string, len(x.Fields))
	for i, field := range x.Fields {
		parts[i] = fieldName(field)
		if slices.Contains(x.Descending, field) {
			parts[i] = "-" + parts[i]
		}
	}
	name := strings.Join(parts, "+")
	if x.Partial() {
		name += " where " + x.Where.Renamed(fieldName).join(OpAnd, show)
	}
	if x.Kind != ValuesIndex {
		return string(x.Kind) + "(" + name + ")"
	}
	return name
}

// LeadsWith reports whether the index finds the records that have some value of a field.
func (x Index) LeadsWith(field string) bool {
	return x.Kind == ValuesIndex && !x.Partial() && x.Fields[0] == field
}

// CanLookUpBy reports whether all records with a given value of a field can be
// found without a scan: the field comes first in the key, or in an index.
func (e *Entity) CanLookUpBy(field string) bool {
	if field == e.Key {
		return true
	}
	if key := e.FieldType(e.Key); key.Kind == shape.Struct && field == e.Key+"."+key.Fields[0].Name {
		return true
	}
	// An index with a list among its later fields has no entry for a record whose list is empty.
	isList := func(field string) bool {
		path, err := doc.Resolve(e.Type, field, true)
		return err != nil || path.Many
	}
	return slices.ContainsFunc(e.Indexes, func(x Index) bool {
		return x.LeadsWith(field) && !slices.ContainsFunc(x.Fields[1:], isList)
	})
}

// IsUnique reports whether no two records can share a value of a field.
func (e *Entity) IsUnique(field string) bool {
	return field == e.Key || slices.ContainsFunc(e.Indexes, func(x Index) bool {
		return x.Unique && !x.Partial() && slices.Equal(x.Fields, []string{field})
	})
}

// IndexNames returns the name of each index.
func (e *Entity) IndexNames() (names []string) {
	for _, x := range e.Indexes {
		names = append(names, x.Name())
	}
	return names
}

// IndexSpace returns the space that holds an index. It cannot be that of any records,
// which is an entity's name, since a name has no dollar sign.
func (e *Entity) IndexSpace(id int) string { return e.Name + "$" + strconv.Itoa(id) }

// IndexSpaces returns the space of each index.
func (e *Entity) IndexSpaces() []string {
	spaces := make([]string, len(e.Indexes))
	for i, x := range e.Indexes {
		spaces[i] = e.IndexSpace(x.ID)
	}
	return spaces
}

// Renumbered returns a copy whose indexes have IDs above last, and so new spaces.
func (e *Entity) Renumbered(last int) *Entity {
	c := e.Clone()
	c.LastIndex = last
	for i := range c.Indexes {
		c.LastIndex++
		c.Indexes[i].ID = c.LastIndex
	}
	return c
}
