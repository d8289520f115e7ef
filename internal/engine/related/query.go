package related

import (
	"context"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/internal/query/cond"
	"github.com/kvmap/kvmap/internal/txn"
)

// Query is a query whose conditions may cross relations. It serves one run.
type Query struct {
	entity *Entity
	// spec has each condition across a relation as a Has whose Value is one of joins.
	spec  query.Spec
	joins []*semiJoin
}

// semiJoin holds for a record if a related one is a result of inner.
type semiJoin struct {
	hop   *Hop
	inner *Query
	// resolved says that values has those of all the results of inner.
	resolved bool
	values   query.Tuples
}

// Bind checks a query, and reads nothing. A query that its entity's table can plan does not need it.
func Bind(e *Entity, spec query.Spec) (*Query, error) {
	q, err := bind(e, spec, 0)
	return q, e.Schema.Queries.Fail(err)
}

func bind(e *Entity, spec query.Spec, depth int) (_ *Query, err error) {
	q := &Query{entity: e, spec: spec}
	for _, name := range spec.Order {
		name = strings.TrimPrefix(name, "-")
		if hops, _, _, _ := e.walk(name); len(hops) > 0 {
			return nil, errs.InField(name, errs.New(errs.ErrInvalid, "cannot order by a field of a related record"))
		}
	}
	q.spec.Conds, err = q.bindAll(nil, spec.Conds, depth)
	if err != nil {
		return nil, err
	}
	_, err = q.predicates(substitute(q.spec.Conds, nil))
	return q, err
}

// bindAll appends the operands of an And, and flattens those that are one too.
func (q *Query) bindAll(bound, conds []query.Cond, depth int) ([]query.Cond, error) {
	for _, c := range conds {
		c, err := q.bindOne(c, depth)
		if err != nil {
			return nil, err
		}
		if operands, _ := c.Value.([]query.Cond); c.Op == query.And {
			bound = append(bound, operands...)
		} else {
			bound = append(bound, c)
		}
	}
	return bound, nil
}

func (q *Query) bindOne(c query.Cond, depth int) (_ query.Cond, err error) {
	if depth > cond.MaxNesting {
		return c, errs.New(errs.ErrTooLarge, "conditions are nested more than %d deep", cond.MaxNesting)
	}
	operands, _ := c.Value.([]query.Cond)
	switch c.Op {
	case 0:
		return c, nil // predicates refuses it
	case query.Has:
		hops, err := q.entity.Relation(c.Field)
		if err != nil {
			return c, err
		}
		return q.join(hops, operands, depth)
	case query.And, query.Not:
		c.Value, err = q.bindAll(nil, operands, depth+1)
		return c, err
	case query.Or:
		bound := make([]query.Cond, len(operands))
		for i, operand := range operands {
			if bound[i], err = q.bindOne(operand, depth+1); err != nil {
				return c, err
			}
		}
		c.Value = bound
		return c, nil
	}
	return q.bindComparison(c, depth)
}

// bindComparison turns the comparison of a path into a semi-join. Where no record is at the
// end of the path, its value is nil. So a comparison that nil meets holds unless a record fails it.
func (q *Query) bindComparison(c query.Cond, depth int) (query.Cond, error) {
	path := c.Field
	hops, last, field, err := q.entity.walk(path)
	if err != nil {
		return c, errs.InPath(path, err)
	}
	if len(hops) == 0 {
		return c, nil
	}
	c.Field = field
	c.Optional = true
	predicates, err := new(cond.Binder).Bind(nil, last.Schema.Queries.Fields(), []query.Cond{c})
	if err != nil {
		return c, last.Schema.Redact(errs.InPath(path, err))
	}
	holdsForNil, err := new(cond.Matcher).MatchesAll(predicates, doc.Nil)
	if err != nil {
		return c, errs.InPath(path, err)
	}
	if !holdsForNil {
		return q.join(hops, []query.Cond{c}, depth)
	}
	fails, err := q.join(hops, []query.Cond{not(c)}, depth)
	return not(fails), err
}

func not(c query.Cond) query.Cond { return query.Cond{Op: query.Not, Value: []query.Cond{c}} }

// join returns the condition that some hops lead to a record that meets conds.
func (q *Query) join(hops []*Hop, conds []query.Cond, depth int) (_ query.Cond, err error) {
	j := &semiJoin{hop: hops[0], inner: &Query{entity: hops[0].To}}
	if len(hops) == 1 {
		j.inner, err = bind(j.hop.To, query.Spec{Conds: conds}, depth+1)
	} else {
		j.inner.spec.Conds = make([]query.Cond, 1)
		j.inner.spec.Conds[0], err = j.inner.join(hops[1:], conds, depth)
	}
	if err != nil {
		return query.Cond{}, j.hop.To.Schema.Redact(j.hop.place(err))
	}
	// each tests the scope in any case. As conditions, it lets an index skip the records outside.
	j.inner.spec.Conds = append(j.inner.spec.Conds, j.hop.To.Handle.Scope().CondsFor(j.hop.To.Schema)...)
	j.inner.spec.AnyOrder = true
	q.joins = append(q.joins, j)
	return query.Cond{Op: query.Has, Value: j}, nil
}

// place puts the hop before the field that an error names.
func (h *Hop) place(err error) error {
	if e, ok := err.(*errs.Error); ok && e.Entity != "" { //nolint:errorlint // an Error deeper in the chain is about something else
		return err
	}
	return errs.InField(h.Name, err)
}

func (q *Query) predicates(conds []query.Cond) ([]cond.Predicate, error) {
	return new(cond.Binder).Bind(nil, q.entity.Schema.Queries.Fields(), conds)
}

// substitute returns conds with an In for each semi-join: of its own values if it is
// resolved, and otherwise of those that are given for it.
func substitute(conds []query.Cond, values map[*semiJoin]query.Tuples) []query.Cond {
	conds = slices.Clone(conds)
	for i, c := range conds {
		if j, ok := c.Value.(*semiJoin); ok {
			field, _ := j.hop.fields()
			conds[i] = query.Cond{Op: query.In, Field: field, Value: values[j]}
			if j.resolved {
				conds[i].Value = j.values
			}
		} else if operands, ok := c.Value.([]query.Cond); ok && c.Op >= query.And {
			conds[i].Value = substitute(operands, values)
		}
	}
	return conds
}

// isPending reports whether a condition has a semi-join that is not resolved.
func isPending(c query.Cond) bool {
	if j, ok := c.Value.(*semiJoin); ok {
		return !j.resolved
	}
	operands, _ := c.Value.([]query.Cond)
	return slices.ContainsFunc(operands, isPending)
}

func (q *Query) hasPending() bool {
	return slices.ContainsFunc(q.joins, func(j *semiJoin) bool { return !j.resolved })
}

// Conds returns the conditions that the entity's table can plan by now. [Attach] tests the others.
func (q *Query) Conds() []query.Cond {
	return substitute(slices.DeleteFunc(slices.Clone(q.spec.Conds), isPending), nil)
}

// plan plans the conditions of [Query.Conds], and any more that are given.
func (q *Query) plan(more ...query.Cond) (*query.Plan, error) {
	spec := q.spec
	spec.Conds = append(q.Conds(), more...)
	return q.entity.Schema.Queries.Plan(spec)
}

// Plan binds a query, reads the related records that narrow it, and fills a zero plan with
// what a cursor is to run. That cursor also needs [Attach].
func Plan(ctx context.Context, e *Entity, spec query.Spec, source txn.Reader, plan *query.Plan) (*Query, error) {
	q, err := Bind(e, spec)
	if err != nil {
		return nil, err
	}
	if err := q.narrow(ctx, source); err != nil {
		return nil, e.Schema.Redact(errs.InRecord(e.Schema.Name, nil, err))
	}
	spec.Conds = q.Conds()
	return q, e.Schema.Queries.PlanInto(plan, spec)
}

// Explain describes the query in one line, without reading. It has the plan of the query's
// own conditions, and for each relation that of the conditions on the related records.
func (q *Query) Explain() (string, error) {
	plan, err := q.plan()
	if err != nil {
		return "", err
	}
	text := plan.Explain()
	for _, j := range q.joins {
		inner, err := j.inner.Explain()
		if err != nil {
			return "", err
		}
		text += "; semi-join " + j.hop.Name + " from the smaller side (" + inner + ")"
	}
	return text, nil
}
