// Package planner decides how a query runs: which indexes it reads, in which ranges,
// and how its results get their order. It makes no call to a store.
package planner

import (
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/query/cond"
)

// Plan says how a query runs. It points into itself, so it must not be copied.
type Plan struct {
	Table *Table
	Spec  Spec
	// Predicates must all hold.
	Predicates []cond.Predicate
	Order      []SortField
	// Reverse is the direction of the last sort field. Ties are broken by key in
	// that direction, and a scan that gives the order runs in it.
	Reverse bool

	// Branches together find the candidates: the records that may be results.
	// There are several only for an Or.
	Branches []Branch
	Mode     OrderMode
	// Covered says that index entries stand for the records, which are not read: see Cover.
	Covered bool
	// Alternatives are other branches that find all the results too. Which has the fewest entries
	// depends on the data, so a cursor counts them.
	Alternatives [][]Branch
	// OrderedScan, unless nil, lets a Sorted plan stop at its limit. It is of use where
	// the branches have many entries.
	OrderedScan *Branch

	// A page holds the results that follow AfterSortKey. AfterKey is the record key
	// in that. Both are nil for a query that starts at the beginning.
	AfterSortKey, AfterKey []byte

	// after is the position that those come from.
	after []byte
	// written are the Predicates before the planner regrouped any.
	written []cond.Predicate

	binder cond.Binder
	inline inlineStorage
}

// inlineStorage backs the slices of a small plan, so that planning does not allocate.
type inlineStorage struct {
	predicates [2]cond.Predicate
	branches   [1]Branch
	order      [1]SortField
}

// SortField is one field of a query's order.
type SortField struct {
	cond.Column
	descending bool
}

// OrderMode is how results get their order.
type OrderMode uint8

const (
	// Streamed results keep the order in which the branches find them.
	Streamed OrderMode = iota
	// Merged results have their keys put in order before the records are read.
	Merged
	// Sorted results are all read, and then put in order.
	Sorted
)

// Plan binds a query and picks how to run it.
func (t *Table) Plan(spec Spec) (*Plan, error) {
	p := new(Plan)
	if err := t.PlanInto(p, spec); err != nil {
		return nil, err
	}
	return p, nil
}

// PlanInto is Plan for a caller that supplies the memory, as a zero Plan.
func (t *Table) PlanInto(p *Plan, spec Spec) error {
	p.Table = t
	p.Spec = spec
	if err := p.bindSpec(); err != nil {
		return t.Fail(err)
	}
	var shape queryShape
	if !p.shape(&shape) {
		p.choose()
		return nil
	}
	if cached := t.cache.get(&shape); cached != nil {
		p.follow(cached)
		return nil
	}
	p.choose()
	if p.Branches[0].Intersection == nil && !p.HasAlternatives() {
		t.cache.add(&shape, p.Branches[0], p.Mode)
	}
	return nil
}

// choose sets the branches and the mode of a bound query.
func (p *Plan) choose() {
	p.Branches = append(p.inline.branches[:0], p.bestIntersection(pointsFirst(p.Predicates)))
	first := p.Branches[0]
	if !first.isShortLookup() && !first.partialGivesResults() {
		p.splitOnOr()
		p.preferPartialToScan()
	}
	p.Mode = p.chooseMode()
	p.findAlternatives(&first)
	p.Predicates = groupOperands(p.Predicates)
}

// PlanForKeys plans a query that gets the records with the given keys, and keeps those
// that satisfy conds.
func (t *Table) PlanForKeys(keys cond.Tuples, conds []cond.Cond) (*Plan, error) {
	p := &Plan{Table: t, Spec: Spec{Conds: conds}}
	if err := p.bindSpec(); err != nil {
		return nil, t.Fail(err)
	}
	p.Branches = []Branch{{AccessPath: t.Primary(), Spans: keys.Spans(), pointColumns: 1, Lookup: true, inOrder: true}}
	return p, nil
}

func (p *Plan) bindSpec() (err error) {
	if p.Spec.Limit < 0 || p.Spec.Offset < 0 {
		return errs.New(errs.ErrInvalid, "Limit and Offset cannot be negative")
	}
	if err := p.bindOrder(); err != nil {
		return err
	}
	if p.Spec.Counting {
		p.Order = nil
		p.Reverse = false
		p.Spec.AnyOrder = true
	}
	p.Predicates, err = p.binder.Bind(p.inline.predicates[:0], p.Table.fields, p.Spec.Conds)
	p.written = p.Predicates
	return err
}

func (p *Plan) bindOrder() error {
	p.Order = p.inline.order[:0]
	for _, name := range p.Spec.Order {
		name, descending := strings.CutPrefix(name, "-")
		f, err := p.Table.fields.Resolve(name)
		if err != nil {
			return err
		}
		if f.Many || !f.Type.Ordered() {
			return errs.InField(name, errs.New(errs.ErrInvalid,
				"cannot order by it: a list, a map or a type that marshals itself has no order; %s", f.OrderAdvice()))
		}
		p.Order = append(p.Order, SortField{Column: f.Column, descending: descending})
		p.Reverse = descending
	}
	return nil
}

func (p *Plan) chooseMode() OrderMode {
	switch {
	case p.Spec.AnyOrder && len(p.Order) == 0:
		return Streamed
	case len(p.Branches) == 1 && p.Branches[0].inOrder:
		return Streamed
	case p.Table.Ordered && p.wantsKeyOrder():
		return Merged
	}
	return Sorted
}

// wantsKeyOrder reports whether the query's order is that of the record keys.
func (p *Plan) wantsKeyOrder() bool { return p.givesOrder(&Branch{AccessPath: p.Table.Primary()}) }

// ScansBackwards reports whether branches are read from their ends.
func (p *Plan) ScansBackwards() bool {
	if p.SortsOnlyTies() {
		return p.Branches[0].backwards
	}
	return p.Reverse && p.Mode != Sorted
}

// Exact reports whether every candidate satisfies the predicates.
func (p *Plan) Exact() bool {
	for i := range p.Branches {
		if !p.Branches[i].Exact {
			return false
		}
	}
	return true
}

// UsesIndex reports whether the plan may read an index.
func (p *Plan) UsesIndex() bool {
	return p.HasAlternatives() || slices.ContainsFunc(p.Branches, func(b Branch) bool { return b.Index != nil })
}

// MayRepeatAfterWrite reports whether a write can move a record from the part of the branches
// that a cursor has read to the part that it has not, so that it is found twice.
func (p *Plan) MayRepeatAfterWrite() bool {
	if p.Mode != Streamed {
		return false
	}
	if len(p.Branches) > 1 {
		return true
	}
	// Within one value of a whole index, entries are in key order, and keys never change.
	b := &p.Branches[0]
	return b.Index != nil && (!b.AllColumnsArePoints() || len(b.Spans) > 1)
}
