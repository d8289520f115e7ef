package subset

import (
	"errors"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/query"
)

// The causes of a write that a scope refuses. None shows anything of a record outside.
var (
	// ErrOldOutside is for a write over a record outside.
	ErrOldOutside = errs.New(errs.ErrConstraint, "the key belongs to a record outside the collection's scope")
	// ErrNewOutside is for a write whose own record is outside.
	ErrNewOutside = errs.New(errs.ErrConstraint, "the record would be outside the collection's scope")
	// ErrReachesOutside is for a deletion that would cascade to a record outside, or unlink it.
	ErrReachesOutside = errs.New(errs.ErrConstraint,
		"a record outside the collection's scope refers to one that is deleted, and ondelete would change it")
	// ErrReferencedOutside is for a deletion that a record outside restricts.
	ErrReferencedOutside = errs.New(errs.ErrReferenced, "a record outside the collection's scope refers to it")
)

var errNoCondition = errs.New(errs.ErrInvalid, "Scope needs a condition on a field: for every record, use the collection itself")

// alwaysHolds reports whether a condition holds without a test of any field, as And() does.
func alwaysHolds(c query.Cond) bool { return isConstant(c, true) }

// isConstant reports whether a condition has some outcome without a test of any field.
func isConstant(c query.Cond, outcome bool) bool {
	operands, _ := c.Value.([]query.Cond)
	switch c.Op {
	case query.Not:
		return isConstant(query.Cond{Op: query.And, Value: c.Value}, !outcome)
	case query.And, query.Or:
		// One true operand settles an Or, and one false operand an And.
		if outcome == (c.Op == query.Or) {
			return slices.ContainsFunc(operands, func(o query.Cond) bool { return isConstant(o, outcome) })
		}
		return !slices.ContainsFunc(operands, func(o query.Cond) bool { return !isConstant(o, outcome) })
	}
	return false
}

// explain replaces the error of binding conds if the cause is one that a query would accept.
func explain(schema *entity.Schema, conds []query.Cond, err error) error {
	field, found := findRelated(schema, conds)
	if !found {
		return err
	}
	return errs.InField(field, errs.New(errs.ErrInvalid,
		"a scope tests each record by itself, so it cannot use Has or a path through a relation: store the value in this entity too"))
}

// findRelated returns the field of the first condition that crosses a relation.
func findRelated(schema *entity.Schema, conds []query.Cond) (field string, found bool) {
	for _, c := range conds {
		if c.Op == query.Has {
			return c.Field, true
		}
		for _, relation := range schema.Model.Relations {
			if strings.HasPrefix(c.Field, relation.Name+".") {
				return c.Field, true
			}
		}
		operands, _ := c.Value.([]query.Cond)
		if field, found = findRelated(schema, operands); found {
			return field, true
		}
	}
	return "", false
}

// Conceal takes the key and the values out of the error of a record that cannot be
// read, since that record may be outside. It returns any other error as it is.
func (s *Scope) Conceal(err error) error {
	if s == nil || err == nil {
		return err
	}
	return s.conceal(err, false)
}

// ConcealValues is Conceal for a record whose key the caller gave, and may see again.
func (s *Scope) ConcealValues(err error) error { return s.conceal(err, true) }

func (s *Scope) conceal(err error, keepKey bool) error {
	placed, ok := errors.AsType[*errs.Error](err)
	if !ok || !s.Limits(placed.Entity) {
		return err
	}
	const advice = "and a scope does not show the details: run Verify, or make the call without the scope"
	concealed := &errs.Error{Entity: placed.Entity}
	if keepKey {
		concealed.Key = placed.Key
	}
	switch {
	case errors.Is(err, errs.ErrCorrupt):
		concealed.Err = errs.New(errs.ErrCorrupt, "stored data is damaged, "+advice)
	case errors.Is(err, errs.ErrSchema) && placed.Key != nil:
		concealed.Err = errs.New(errs.ErrSchema, "a record does not fit the program's type, "+advice)
	default:
		return err
	}
	return concealed
}
