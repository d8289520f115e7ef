package query

import (
	"github.com/kvmap/kvmap/internal/query/cond"
	"github.com/kvmap/kvmap/internal/query/planner"
)

// These are what a caller needs of the packages below, so that it imports only this one.
type (
	// Spec is a query as the caller wrote it.
	Spec = planner.Spec
	// Cond is a condition as the caller wrote it.
	Cond = cond.Cond
	// Op is the operator of a condition.
	Op = cond.Op
	// Tuples is a value for In that lists values as they are encoded in keys.
	Tuples = cond.Tuples
	// Table is an entity as the planner sees it.
	Table = planner.Table
	// Plan says how a query runs.
	Plan = planner.Plan
)

// The operators.
const (
	Eq       = cond.Eq
	Ne       = cond.Ne
	Lt       = cond.Lt
	Le       = cond.Le
	Gt       = cond.Gt
	Ge       = cond.Ge
	Prefix   = cond.Prefix
	Contains = cond.Contains
	In       = cond.In
	Match    = cond.Match
	And      = cond.And
	Or       = cond.Or
	Not      = cond.Not
	Has      = cond.Has
)

// NewTable is [planner.NewTable].
var NewTable = planner.NewTable
