package faults

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// state is the records of a store, each under its entity and a name that no
// auto key is part of, such as "books Emma".
type state map[string]row

// row is a record, or a struct that the caller holds.
type row struct {
	// text is the content, with names in place of auto keys.
	text string
	// These are what a write sets in the caller's struct.
	id, version int64
	refs        string
}

// closed stands for the records of an entity that a migration or a copy has closed.
var closed = row{text: "closed"}

func (s state) hasClosed() bool { return slices.Contains(slices.Collect(maps.Values(s)), closed) }

// changes returns the names of the records that differ, in order.
func (s state) changes(to state) (names []string) {
	for name, r := range s {
		if to[name].text != r.text {
			names = append(names, name)
		}
	}
	for name := range to {
		if _, was := s[name]; !was {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (s state) equal(other state) bool { return len(s.changes(other)) == 0 }

func (s state) diff(to state) string {
	names := s.changes(to)
	text := fmt.Sprintf("%d records differ", len(names))
	for _, name := range names[:min(len(names), 5)] {
		text += fmt.Sprintf("\n\t%s: %q → %q", name, s[name].text, to[name].text)
	}
	return text
}

func entityOf(name string) string {
	entity, _, _ := strings.Cut(name, " ")
	return entity
}

// entity is a struct that a write sets fields of. Its row has no text.
type entity interface{ describe() (name string, r row) }

func snapshot(held []entity) state {
	s := state{}
	for _, e := range held {
		name, r := e.describe()
		s[name] = r
	}
	return s
}
