// Package query plans and runs queries over an entity's records and indexes. It
// reads documents, and needs no Go entity type.
//
// Conditions are bound to sets of tuple ranges. The same ranges drive a scan of
// an index and the test of a record, so an index cannot change a result.
package query

import (
	"slices"
)

// Op is what a condition tests.
type Op uint8

// The tests.
const (
	Eq Op = iota + 1
	Ne
	Lt
	Le
	Gt
	Ge
	Prefix
	Contains
	In
	And
	Or
	Not
)

var opNames = []string{"", "Eq", "Ne", "Lt", "Le", "Gt", "Ge", "Prefix", "Contains", "In", "And", "Or", "Not"}

func (op Op) String() string { return opNames[op] }

// Cond is a condition as the caller wrote it.
type Cond struct {
	Op    Op
	Field string
	// Value is a []any for In, and a []Cond for And, Or and Not.
	Value any
}

// Tuples is a value for In that lists values as they are encoded in keys. It
// also applies to the elements of a list.
type Tuples [][]byte

// Vacuous reports whether c tests nothing, as And() does.
func (c Cond) Vacuous() bool {
	inner, _ := c.Value.([]Cond)
	return c.Op == And && !slices.ContainsFunc(inner, func(c Cond) bool { return !c.Vacuous() }) ||
		c.Op == Or && slices.ContainsFunc(inner, Cond.Vacuous)
}

// Spec is a query as the caller wrote it.
type Spec struct {
	Conds []Cond
	// Order lists fields; a leading minus sign descends.
	Order  []string
	Offset int
	// Limit applies if Limited is set.
	Limit   int
	Limited bool
	// AnyOrder frees the results from key order, where there is no Order.
	AnyOrder bool
	// Counting frees them from any order. The Order is still checked.
	Counting bool
}
