package catalog

import (
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// State is how far an entity is closed to programs. The zero value is open.
type State string

const (
	// Frozen records are whole, and may be read but not written.
	Frozen State = "frozen"
	// Replacing says that a migration is exchanging the records.
	Replacing State = "replacing"
	// Copying says that a copy into the entity has not finished.
	Copying State = "copying"
)

func (e *Entity) refusal(format string, args ...any) error {
	return errs.InRecord(e.Name, nil, errs.New(errs.ErrSchema, format, args...))
}

// Writable returns ErrSchema if the entity's state keeps writers out.
func (e *Entity) Writable() error {
	switch e.State {
	case "":
		return nil
	case Copying:
		return e.refusal("a copy into it has not finished: wait for it, or copy again")
	}
	return e.refusal("a migration of it has not finished: wait for it, or run it again")
}

// Readable returns ErrSchema if the entity's state keeps readers out.
func (e *Entity) Readable() error {
	if e.State == Frozen {
		return nil
	}
	return e.Writable()
}

// admits refuses a declaration of what a migration took away. Adding that again
// would show the program empty data, and hide its writes from the others.
func (e *Entity) admits(declared *Entity) error {
	const wayOut = "update this program, or to use the name anew, declare it with a migration"
	if e.Gone != "" {
		return e.refusal("a migration has %s: %s", e.Gone, wayOut)
	}
	for _, field := range e.Retired {
		if holds(declared.Type, field) {
			return &errs.Error{Entity: e.Name, Field: field, Err: errs.New(errs.ErrSchema, "a migration has renamed or dropped it: %s", wayOut)}
		}
	}
	return e.admitsTags(declared)
}

// holds reports whether t has a field, which may lie in lists and maps.
func holds(t *shape.Type, field string) bool { return typeOf(t, field) != nil }

func typeOf(t *shape.Type, field string) *shape.Type {
	for name := range strings.SplitSeq(field, ".") {
		f := t.Innermost().Field(name)
		if f == nil {
			return nil
		}
		t = f.Type
	}
	return t
}

// Retire notes in e the fields of the type was that e lacks, and forgets those
// that e has again.
func (e *Entity) Retire(was *shape.Type) {
	retired := slices.Clone(e.Retired)
	if was != nil {
		retired = appendLost(retired, "", was, e.Type, map[*shape.Type]bool{})
	}
	slices.Sort(retired)
	e.Retired = slices.DeleteFunc(slices.Compact(retired), func(field string) bool { return holds(e.Type, field) })
}

func appendLost(lost []string, prefix string, was, is *shape.Type, open map[*shape.Type]bool) []string {
	was = was.Innermost()
	if open[was] {
		return lost
	}
	open[was] = true
	defer delete(open, was)
	for _, f := range was.Fields {
		if kept := is.Innermost().Field(f.Name); kept != nil {
			lost = appendLost(lost, prefix+f.Name+".", f.Type, kept.Type, open)
		} else {
			lost = append(lost, prefix+f.Name)
		}
	}
	return lost
}

// Enforced returns the targets of the entity's enforced references.
func (e *Entity) Enforced() (targets []string) {
	for _, ref := range e.Refs {
		if ref.OnDelete != "" {
			targets = append(targets, ref.Entity)
		}
	}
	return targets
}

// Renumbered returns a copy whose indexes have numbers above last.
func (e *Entity) Renumbered(last int) *Entity {
	c := e.Clone()
	c.LastIndex = last
	for i := range c.Indexes {
		c.LastIndex++
		c.Indexes[i].ID = c.LastIndex
	}
	return c
}

// IndexSpaces returns the space of each index.
func (e *Entity) IndexSpaces() []string {
	spaces := make([]string, len(e.Indexes))
	for i, x := range e.Indexes {
		spaces[i] = e.IndexSpace(x.ID)
	}
	return spaces
}
