package query

import (
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
)

// maxNesting bounds how deep And, Or and Not may go.
const maxNesting = 1000

// predicate is a condition that is bound to an entity's stored fields.
//
// Every comparison becomes a leaf: its op is In, and it holds if a value at path
// lies in spans. Other predicates are an And, an Or or a Not of their operands.
// Comparisons of one field are folded into one leaf where that is possible.
type predicate struct {
	op       Op
	path     *doc.Path
	spans    spanSet
	operands []predicate
}

func (pr *predicate) isLeafOn(path *doc.Path) bool {
	return pr.op == In && pr.path.Many == path.Many && pr.path.Name == path.Name
}

// isSingleValued reports whether pr is a leaf on a field that has one value in each
// record. A leaf on a list holds if any element matches, so it combines differently.
func (pr *predicate) isSingleValued() bool { return pr.op == In && !pr.path.Many }

// leafOn returns the first of the predicates that is a leaf on a path, or nil.
func leafOn(predicates []predicate, path *doc.Path) *predicate {
	for i := range predicates {
		if predicates[i].isLeafOn(path) {
			return &predicates[i]
		}
	}
	return nil
}

func invalid(format string, args ...any) error { return errs.New(errs.ErrInvalid, format, args...) }

func (p *Plan) bind(c Cond, depth int) (predicate, error) {
	if depth > maxNesting {
		return predicate{}, errs.New(errs.ErrTooLarge, "conditions are nested more than %d deep", maxNesting)
	}
	if c.Op == 0 {
		return predicate{}, invalid("a condition is the zero Cond: build it with a function such as Eq or In")
	}
	if c.Op < And {
		return p.bindComparison(c)
	}
	conds, _ := c.Value.([]Cond)
	if c.Op == Or {
		operands, err := p.bindAny(conds, depth+1)
		if err != nil {
			return predicate{}, err
		}
		return combine(Or, operands), nil
	}
	operands, err := p.bindAll(nil, conds, depth+1)
	if err != nil {
		return predicate{}, err
	}
	if c.Op == Not {
		return negate(combine(And, operands)), nil
	}
	return combine(And, operands), nil
}

func (p *Plan) bindComparison(c Cond) (predicate, error) {
	f, err := p.table.field(c.Field)
	if err != nil {
		return predicate{}, err
	}
	leaf, err := f.leaf(c, &p.inline)
	if err != nil {
		return predicate{}, errs.InField(c.Field, err)
	}
	return leaf, nil
}

// bindAll adds conds to the operands of an And.
func (p *Plan) bindAll(operands []predicate, conds []Cond, depth int) ([]predicate, error) {
	for _, c := range conds {
		bound, err := p.bind(c, depth)
		if err != nil {
			return nil, err
		}
		operands = appendAnd(operands, bound)
	}
	return operands, nil
}

// bindAny returns conds as the operands of an Or.
func (p *Plan) bindAny(conds []Cond, depth int) ([]predicate, error) {
	var operands []predicate
	for _, c := range conds {
		bound, err := p.bind(c, depth)
		if err != nil {
			return nil, err
		}
		operands = appendOr(operands, bound)
	}
	for i := range operands {
		operands[i].spans = normalize(operands[i].spans)
	}
	return operands, nil
}

// appendAnd adds next to the operands of an And. It flattens a nested And, and
// intersects two leaves on the same field.
func appendAnd(operands []predicate, next predicate) []predicate {
	if next.op == And {
		for _, nested := range next.operands {
			operands = appendAnd(operands, nested)
		}
		return operands
	}
	// Two leaves on a list may hold for different elements, so they stay separate.
	if next.isSingleValued() {
		if same := leafOn(operands, next.path); same != nil {
			same.spans = intersect(same.spans, next.spans)
			return operands
		}
	}
	return append(operands, next)
}

// appendOr adds next to the operands of an Or. It flattens a nested Or, and joins
// two leaves on the same field. The caller normalizes their spans once, at the end.
func appendOr(operands []predicate, next predicate) []predicate {
	if next.op == Or {
		for _, nested := range next.operands {
			operands = appendOr(operands, nested)
		}
		return operands
	}
	if next.op == In {
		if same := leafOn(operands, next.path); same != nil {
			same.spans = append(same.spans, next.spans...)
			return operands
		}
	}
	return append(operands, next)
}

// combine returns the And or the Or of some operands. One operand stands for itself.
func combine(op Op, operands []predicate) predicate {
	if len(operands) == 1 {
		return operands[0]
	}
	return predicate{op: op, operands: operands}
}

// negate keeps a leaf a leaf where it can, so that an index can still serve it.
func negate(pr predicate) predicate {
	if pr.isSingleValued() {
		pr.spans = complement(pr.spans)
		return pr
	}
	return predicate{op: Not, operands: []predicate{pr}}
}
