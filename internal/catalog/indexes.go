package catalog

import (
	"slices"
	"strconv"
	"strings"
)

// Index is the definition of an index. Package index derives its entries.
type Index struct {
	// ID is part of the name of the index's space. An entity never uses one twice.
	ID     int      `json:"id"`
	Fields []string `json:"fields"`
	Unique bool     `json:"unique,omitempty"`
	// Optional are the references among the fields of a unique index. A zero reference
	// points to nothing, so several records may have it.
	Optional []string `json:"optional,omitempty"`
	// Building says that writers maintain the index, but older records may not be in it yet.
	Building bool `json:"building,omitempty"`
}

// Serves reports whether x does all that the other index does. A unique index serves
// as a plain one on the same fields.
func (x Index) Serves(other Index) bool {
	if !slices.Equal(x.Fields, other.Fields) {
		return false
	}
	return !other.Unique || x.Unique && slices.Equal(x.Optional, other.Optional)
}

func (x Index) name() string { return strings.Join(x.Fields, "+") }

// IndexNames returns the fields of each index, joined by plus signs.
func (e *Entity) IndexNames() (names []string) {
	for _, x := range e.Indexes {
		names = append(names, x.name())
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
