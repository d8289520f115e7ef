package related

import (
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/engine/join"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/query/cond"
)

// Path is a field of an entity, or of the one record that some hops lead to.
type Path struct {
	Hops  []*Hop
	Field *cond.Field
}

// Resolve returns the path with a dotted name, which may go through single relations and
// map keys. It reads nothing.
func (e *Entity) Resolve(name string) (Path, error) {
	hops, last, rest, err := e.walk(name)
	if err != nil {
		return Path{}, errs.InPath(name, err)
	}
	f, err := last.Schema.Queries.Fields().Resolve(rest)
	if err != nil {
		return Path{}, errs.InPath(name, err)
	}
	return Path{Hops: hops, Field: f}, nil
}

// walk follows the relations at the start of a field's path. It returns the entity that
// they lead to, and the rest of the path, which may name nothing there.
func (e *Entity) walk(path string) (hops []*Hop, last *Entity, rest string, _ error) {
	for len(hops) <= join.MaxDepth {
		if _, err := e.Schema.Queries.Fields().Resolve(path); err == nil {
			return hops, e, path, nil
		}
		r, after, found := e.firstRelation(path)
		if !found || e.isValidFlag(r, after) {
			return hops, e, path, nil
		}
		if after == "" {
			return nil, nil, "", errs.New(errs.ErrInvalid, "%s is a relation: name one of its fields, or use %s", r.name, e.hasSyntax(r.name))
		}
		h, err := r.open()
		if err != nil {
			return nil, nil, "", err
		}
		if h.Many {
			return nil, nil, "", e.errThroughList(r.name)
		}
		hops = append(hops, h)
		e = h.To
		path = after
	}
	return nil, nil, "", errTooManyHops()
}

// isValidFlag reports whether a path ends in the flag of a wrapper, such as a sql.NullInt64, that has a key.
func (e *Entity) isValidFlag(r relation, rest string) bool {
	if rest != "Valid" {
		return false
	}
	f, err := e.Schema.Queries.Fields().Resolve(r.name)
	return err == nil && f.Declared().Wrapper() != nil
}

// Relation returns the hops for the name that Has is given. All but the last are single.
func (e *Entity) Relation(name string) (hops []*Hop, _ error) {
	for path := name; len(hops) < join.MaxDepth; {
		r, rest, found := e.firstRelation(path)
		if !found {
			return nil, errs.InPath(name, e.errNoRelation(path))
		}
		h, err := r.open()
		if err != nil {
			return nil, errs.InPath(name, err)
		}
		hops = append(hops, h)
		if rest == "" {
			return hops, nil
		}
		if h.Many {
			return nil, errs.InPath(name, e.errThroughList(r.name))
		}
		e = h.To
		path = rest
	}
	return nil, errs.InPath(name, errTooManyHops())
}

// firstRelation returns the relation that a path begins with, whose name may have dots too.
func (e *Entity) firstRelation(path string) (_ relation, rest string, found bool) {
	for _, r := range e.relations() {
		if path == r.name {
			return r, "", true
		}
		if rest, found = strings.CutPrefix(path, r.name+"."); found && rest != "" {
			return r, rest, true
		}
	}
	return relation{}, "", false
}

func (e *Entity) errNoRelation(name string) error {
	var known []string
	for _, r := range e.relations() {
		known = append(known, r.name)
	}
	slices.Sort(known)
	kinds := "join or backref field"
	if e.binding == nil {
		kinds = "ref field or referring entity"
	}
	return errs.New(errs.ErrInvalid, "%s has no %s named %q%s", e.Schema.Name, kinds, name, shape.Suggest(name, known))
}

func (e *Entity) errThroughList(name string) error {
	return errs.New(errs.ErrInvalid, "%s is a list of records, which a path cannot go through: use %s", name, e.hasSyntax(name))
}

func errTooManyHops() error {
	return errs.New(errs.ErrTooLarge, "a path has at most %d relations", join.MaxDepth)
}
