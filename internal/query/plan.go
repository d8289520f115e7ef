package query

import (
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/errs"
)

// Plan says how a query runs. It points into itself, so it must not be copied.
type Plan struct {
	table *Table
	spec  Spec
	// predicates must all hold.
	predicates []predicate
	order      []sortField
	// reverse is the direction of the last sort field. Ties are broken by key in
	// that direction, and a scan that gives the order runs in it.
	reverse bool

	// branches together find the candidates: the records that may be results.
	// There are several only for an Or.
	branches []branch
	mode     orderMode

	// A page holds the results that follow afterSortKey. afterKey is the record key
	// in that. Both are nil for a query that starts at the beginning.
	afterSortKey, afterKey []byte

	inline inlineStorage
}

// inlineStorage backs the slices of a small plan, so that planning does not allocate.
type inlineStorage struct {
	predicates [2]predicate
	branches   [1]branch
	order      [1]sortField
	spans      [2]span
	values     [2][48]byte
	// comparisons is how many of spans and values are in use.
	comparisons int
}

// forComparison returns an empty buffer for a condition's value, and an empty set.
// Both are nil once the storage is used up.
func (s *inlineStorage) forComparison() ([]byte, spanSet) {
	i := s.comparisons
	if i == len(s.values) {
		return nil, nil
	}
	s.comparisons++
	return s.values[i][:0], s.spans[i : i : i+1]
}

type sortField struct {
	column
	descending bool
}

// orderMode is how results get their order.
type orderMode uint8

const (
	// streamed results keep the order in which the branches find them.
	streamed orderMode = iota
	// merged results have their keys put in order before the records are read.
	merged
	// sorted results are all read, and then put in order.
	sorted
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
	p.table = t
	p.spec = spec
	if err := p.bindSpec(); err != nil {
		return errs.InRecord(t.entity.Name, nil, err)
	}
	p.branches = append(p.inline.branches[:0], p.bestBranch(p.predicates))
	if p.branches[0].pointColumns == 0 {
		p.splitOnOr()
	}
	p.mode = p.chooseMode()
	return nil
}

// PlanForKeys plans a query that gets the records with the given keys, and keeps those
// that satisfy conds.
func (t *Table) PlanForKeys(keys Tuples, conds []Cond) (*Plan, error) {
	p := &Plan{table: t, spec: Spec{Conds: conds}}
	if err := p.bindSpec(); err != nil {
		return nil, errs.InRecord(t.entity.Name, nil, err)
	}
	p.branches = []branch{{accessPath: t.primary(), spans: keys.spans(), pointColumns: 1, lookup: true, inOrder: true}}
	return p, nil
}

func (p *Plan) bindSpec() (err error) {
	if p.spec.Limit < 0 || p.spec.Offset < 0 {
		return invalid("Limit and Offset cannot be negative")
	}
	if err := p.bindOrder(); err != nil {
		return err
	}
	if p.spec.Counting {
		p.order = nil
		p.reverse = false
		p.spec.AnyOrder = true
	}
	p.predicates, err = p.bindAll(p.inline.predicates[:0], p.spec.Conds, 0)
	return err
}

func (p *Plan) bindOrder() error {
	p.order = p.inline.order[:0]
	for _, name := range p.spec.Order {
		name, descending := strings.CutPrefix(name, "-")
		f, err := p.table.field(name)
		if err != nil {
			return err
		}
		if f.Many || !f.Type.Ordered() {
			return errs.InField(name, invalid("cannot order by it: a list, a map or a type that marshals itself has no order"))
		}
		p.order = append(p.order, sortField{column: f.column, descending: descending})
		p.reverse = descending
	}
	return nil
}

func (p *Plan) chooseMode() orderMode {
	switch {
	case p.spec.AnyOrder && len(p.order) == 0:
		return streamed
	case len(p.branches) == 1 && p.branches[0].inOrder:
		return streamed
	case p.table.ordered && p.wantsKeyOrder():
		return merged
	}
	return sorted
}

// wantsKeyOrder reports whether the query's order is that of the record keys.
func (p *Plan) wantsKeyOrder() bool { return p.givesOrder(&branch{accessPath: p.table.primary()}) }

// scansBackwards reports whether branches are read from their ends.
func (p *Plan) scansBackwards() bool { return p.reverse && p.mode != sorted }

// exact reports whether every candidate satisfies the predicates.
func (p *Plan) exact() bool {
	return !slices.ContainsFunc(p.branches, func(b branch) bool { return !b.exact })
}

// UsesIndex reports whether the plan reads an index.
func (p *Plan) UsesIndex() bool {
	return slices.ContainsFunc(p.branches, func(b branch) bool { return b.index != nil })
}

// MayRepeatAfterWrite reports whether a write can move a record from the part of the branches
// that a cursor has read to the part that it has not, so that it is found twice.
func (p *Plan) MayRepeatAfterWrite() bool {
	if p.mode != streamed {
		return false
	}
	if len(p.branches) > 1 {
		return true
	}
	// Within one value of a whole index, entries are in key order, and keys never change.
	b := &p.branches[0]
	return b.index != nil && (!b.allColumnsArePoints() || len(b.spans) > 1)
}
