// Package cond has the conditions of a query. It binds a [Cond] to an entity's stored
// fields as a [Predicate], and tests documents against that.
package cond

import (
	"slices"
)

// Op is the operator of a condition.
type Op uint8

// The operators. Those before And compare a field with a value.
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
	Match
	And
	Or
	Not
	// Has is for package related, which replaces it before the conditions are bound.
	Has
)

var opNames = []string{"", "Eq", "Ne", "Lt", "Le", "Gt", "Ge", "Prefix", "Contains", "In", "Match", "And", "Or", "Not", "Has"}

func (op Op) String() string { return opNames[op] }

// Cond is a condition as the caller wrote it.
type Cond struct {
	Op Op
	// Optional says that the record may be missing, so that any field compares with nil.
	Optional bool
	Field    string
	// Value is a []any or Tuples for In, and a []Cond for And, Or, Not and Has.
	Value any
}

// Tuples is a value for In that lists values as they are encoded in keys. On a
// list field, it matches a record if any element is among them.
type Tuples [][]byte

// Vacuous reports whether c holds for every record without testing a field, as And() does.
func (c Cond) Vacuous() bool {
	operands, _ := c.Value.([]Cond)
	switch c.Op {
	case And:
		return !slices.ContainsFunc(operands, func(operand Cond) bool { return !operand.Vacuous() })
	case Or:
		return slices.ContainsFunc(operands, Cond.Vacuous)
	}
	return false
}
