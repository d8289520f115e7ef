package planner

import (
	"github.com/kvmap/kvmap/internal/query/cond"
)

// Spec is a query as the caller wrote it.
type Spec struct {
	// Conds must all hold.
	Conds []cond.Cond
	// Order lists the fields to sort by. One with a leading minus sign descends.
	Order  []string
	Offset int
	// Limit applies if Limited is set.
	Limit   int
	Limited bool
	// AnyOrder lets a query without an Order give its results in any order, and
	// not by key.
	AnyOrder bool
	// Counting says that only the number of results matters. The fields in Order
	// are validated, and then ignored.
	Counting bool
}
