package browse

import (
	"slices"
	"strings"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/engine/related"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
)

// join follows the reference owner.Refs[ref].
type join struct {
	name string
	// owner is the entity that has the ref field.
	owner *untyped.Entity
	ref   int
	// back says that the join leads from the reference's target to its owner.
	back bool
	// many says that it gives a record a list of others, and not at most one.
	many bool
	to   *View

	// scanned says that the owner was scanned once for want of an index.
	scanned bool
	// holders has what that index would: the owners' keys, by their targets'.
	holders map[string][][]byte
}

// findJoin takes a ref field of e or its short name, ENTITY.FIELD for a reference to e, or
// the name of an entity that only one of those leads to.
func findJoin(all untyped.Catalog, e *untyped.Entity, name string) (*join, error) {
	var known []string
	var toNamedEntity, withShortName []*join
	for _, j := range possibleJoins(all, e) {
		if j.name == name {
			return j, nil
		}
		if j.destination() == name {
			toNamedEntity = append(toNamedEntity, j)
		}
		if !j.back && slices.Contains(related.ShortNames(j.name), name) {
			withShortName = append(withShortName, j)
		}
		known = append(known, j.name)
	}
	switch {
	case len(toNamedEntity) == 1:
		return toNamedEntity[0], nil
	case len(withShortName) == 1:
		return withShortName[0], nil
	case len(known) == 0:
		return nil, errs.New(errs.ErrInvalid, "no reference leads from it or to it")
	}
	return nil, errs.New(errs.ErrInvalid, "%q does not name one join: give one of %s", name, strings.Join(known, ", "))
}

// possibleJoins returns one for each reference from e, and one for each reference to it.
func possibleJoins(all untyped.Catalog, e *untyped.Entity) []*join {
	var joins []*join
	for _, owner := range all {
		for i, ref := range owner.Refs {
			if owner.Name == e.Name {
				joins = append(joins, &join{name: ref.Field, owner: owner, ref: i})
			}
			if ref.Entity == e.Name {
				joins = append(joins, &join{name: owner.Name + "." + ref.Field, owner: owner, ref: i, back: true})
			}
		}
	}
	return joins
}

// destination returns the name of the entity that the join leads to.
func (j *join) destination() string {
	if j.back {
		return j.owner.Name
	}
	return j.owner.Refs[j.ref].Entity
}

// attach returns a copy of a document that has the related documents in the join's field.
func (j *join) attach(document []byte, related [][]byte) ([]byte, error) {
	n, fields, err := doc.MapHeader(document)
	if err != nil {
		return nil, err
	}
	out := msgp.AppendMapHeader(nil, uint32(n+1))
	out = append(out, fields...)
	out = msgp.AppendString(out, "@"+j.name)
	switch {
	case j.many:
		out = msgp.AppendArrayHeader(out, uint32(len(related)))
	case len(related) == 0:
		out = msgp.AppendNil(out)
	}
	return append(out, slices.Concat(related...)...), nil
}
