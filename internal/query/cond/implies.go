package cond

import (
	"slices"

	"github.com/kvmap/kvmap/internal/query/span"
)

// maxProofDepth is how many levels of Or and Not in the facts Implies looks through. Each
// multiplies its work.
const maxProofDepth = 3

// Implies reports whether a goal holds for every record for which all the facts hold. It
// compares the sets of values of single fields, and where that proves nothing it says no.
func Implies(facts []Predicate, goal Predicate) bool { return implies(facts, goal, maxProofDepth) }

// ImpliesAll is Implies for each of several goals.
func ImpliesAll(facts, goals []Predicate) bool {
	return Implies(facts, Predicate{Op: And, Operands: goals})
}

func implies(facts []Predicate, goal Predicate, depth int) bool {
	follows := func(operand Predicate) bool { return implies(facts, operand, depth) }
	if goal.Op == And {
		return all(goal.Operands, follows)
	}
	if goal.Op == Or && slices.ContainsFunc(goal.Operands, follows) {
		return true
	}
	return slices.ContainsFunc(facts, func(fact Predicate) bool { return factImplies(fact, goal, depth) })
}

func factImplies(fact, goal Predicate, depth int) bool {
	switch {
	case fact.Op == In:
		// On a list, the element that meets the fact meets the goal too.
		return goal.isLeafOn(fact.Path) && len(span.Intersect(fact.Spans, span.Complement(goal.Spans))) == 0
	case fact.Op == And:
		return implies(fact.Operands, goal, depth)
	case depth == 0:
		return false
	case fact.Op == Or:
		return all(fact.Operands, func(operand Predicate) bool { return implies([]Predicate{operand}, goal, depth-1) })
	case fact.Op == Not && goal.Op == Not:
		return implies(goal.Operands, combine(And, fact.Operands), depth-1)
	}
	return false
}

func all(predicates []Predicate, test func(Predicate) bool) bool {
	return !slices.ContainsFunc(predicates, func(pr Predicate) bool { return !test(pr) })
}
