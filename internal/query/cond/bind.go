package cond

import (
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/query/span"
)

// MaxNesting bounds how deep And, Or, Not and Has may go.
const MaxNesting = 1000

// Predicate is a condition that is bound to an entity's stored fields.
//
// Every comparison becomes a leaf: its op is In, and it holds if a value at path
// lies in spans. Other predicates are an And, an Or or a Not of their operands.
// Comparisons of one field are folded into one leaf where that is possible.
type Predicate struct {
	Op       Op
	Path     *doc.Path
	Spans    span.Set
	Operands []Predicate
}

func (pr *Predicate) isLeafOn(path *doc.Path) bool {
	return pr.Op == In && pr.Path.SameValues(path)
}

// isSingleValued reports whether pr is a leaf on a field that has one value in each
// record. A leaf on a list holds if any element matches, so it combines differently.
func (pr *Predicate) isSingleValued() bool { return pr.Op == In && !pr.Path.Many }

// LeafOn returns the first of the predicates that is a leaf on a path, or nil.
func LeafOn(predicates []Predicate, path *doc.Path) *Predicate {
	for i := range predicates {
		if predicates[i].isLeafOn(path) {
			return &predicates[i]
		}
	}
	return nil
}

func invalid(format string, args ...any) error { return errs.New(errs.ErrInvalid, format, args...) }

// Binder binds the conditions of one query. The first few comparisons lie in its own
// memory, so that binding them does not allocate. It must not be copied.
type Binder struct {
	fields *Fields
	spans  [2]span.Span
	values [2][48]byte
	// comparisons is how many of spans and values are in use.
	comparisons int
}

// Bind appends to dst the predicates that must all hold for conds to hold.
func (b *Binder) Bind(dst []Predicate, fields *Fields, conds []Cond) ([]Predicate, error) {
	b.fields = fields
	return b.bindAll(dst, conds, 0)
}

// forComparison returns an empty buffer for a condition's value, and an empty set.
// Both are nil once the binder's memory is used up.
func (b *Binder) forComparison() ([]byte, span.Set) {
	i := b.comparisons
	if i == len(b.values) {
		return nil, nil
	}
	b.comparisons++
	return b.values[i][:0], b.spans[i : i : i+1]
}

func (b *Binder) bind(c Cond, depth int) (Predicate, error) {
	if depth > MaxNesting {
		return Predicate{}, errs.New(errs.ErrTooLarge, "conditions are nested more than %d deep", MaxNesting)
	}
	if c.Op == 0 {
		return Predicate{}, invalid("a condition is the zero Cond: build it with a function such as Eq or In")
	}
	if c.Op < And {
		return b.bindComparison(c)
	}
	if c.Op == Has {
		return Predicate{}, errs.InField(c.Field, invalid("Has works only in the conditions of a query"))
	}
	conds, _ := c.Value.([]Cond)
	if c.Op == Or {
		operands, err := b.bindAny(conds, depth+1)
		if err != nil {
			return Predicate{}, err
		}
		return combine(Or, operands), nil
	}
	operands, err := b.bindAll(nil, conds, depth+1)
	if err != nil {
		return Predicate{}, err
	}
	if c.Op == Not {
		return negate(combine(And, operands)), nil
	}
	return combine(And, operands), nil
}

func (b *Binder) bindComparison(c Cond) (Predicate, error) {
	f, err := b.fields.Resolve(c.Field)
	if err != nil {
		if owner := b.fields.flagOwner(c.Field); owner != nil {
			return owner.flagLeaf(c)
		}
		return Predicate{}, err
	}
	leaf, err := f.leaf(c, b)
	if err != nil {
		return Predicate{}, errs.InField(c.Field, err)
	}
	return leaf, nil
}

// maxBoundInTurn is the most operands of an And that are bound one after another.
const maxBoundInTurn = 16

// bindAll adds conds to the operands of an And.
func (b *Binder) bindAll(operands []Predicate, conds []Cond, depth int) ([]Predicate, error) {
	// Each Ne copies the spans of those before it, so a long list is bound by halves.
	for len(conds) > maxBoundInTurn {
		half, err := b.bindAll(nil, conds[:len(conds)/2], depth)
		if err != nil {
			return nil, err
		}
		operands = AppendAnd(operands, Predicate{Op: And, Operands: half})
		conds = conds[len(conds)/2:]
	}
	for _, c := range conds {
		bound, err := b.bind(c, depth)
		if err != nil {
			return nil, err
		}
		operands = AppendAnd(operands, bound)
	}
	return operands, nil
}

// bindAny returns conds as the operands of an Or.
func (b *Binder) bindAny(conds []Cond, depth int) ([]Predicate, error) {
	var operands []Predicate
	for _, c := range conds {
		bound, err := b.bind(c, depth)
		if err != nil {
			return nil, err
		}
		operands = appendOr(operands, bound)
	}
	for i := range operands {
		operands[i].Spans = span.Normalize(operands[i].Spans)
	}
	return operands, nil
}

// AppendAnd adds next to the operands of an And. It flattens a nested And, and
// intersects two leaves on the same field.
func AppendAnd(operands []Predicate, next Predicate) []Predicate {
	if next.Op == And {
		for _, nested := range next.Operands {
			operands = AppendAnd(operands, nested)
		}
		return operands
	}
	// Two leaves on a list may hold for different elements, so they stay separate.
	if next.isSingleValued() {
		if same := LeafOn(operands, next.Path); same != nil {
			same.Spans = span.Intersect(same.Spans, next.Spans)
			return operands
		}
	}
	return append(operands, next)
}

// appendOr adds next to the operands of an Or. It flattens a nested Or, and joins
// two leaves on the same field. The caller normalizes their spans once, at the end.
func appendOr(operands []Predicate, next Predicate) []Predicate {
	if next.Op == Or {
		for _, nested := range next.Operands {
			operands = appendOr(operands, nested)
		}
		return operands
	}
	if next.Op == In {
		if same := LeafOn(operands, next.Path); same != nil {
			same.Spans = append(same.Spans, next.Spans...)
			return operands
		}
	}
	return append(operands, next)
}

// combine returns the And or the Or of some operands. One operand stands for itself.
func combine(op Op, operands []Predicate) Predicate {
	if len(operands) == 1 {
		return operands[0]
	}
	return Predicate{Op: op, Operands: operands}
}

// negate keeps a leaf a leaf where it can, so that an index can still serve it.
func negate(pr Predicate) Predicate {
	if pr.isSingleValued() {
		pr.Spans = span.Complement(pr.Spans)
		return pr
	}
	return Predicate{Op: Not, Operands: []Predicate{pr}}
}
