package planner

import "github.com/kvmap/kvmap/internal/query/cond"

// Fields resolves the names that the table's queries use.
func (t *Table) Fields() *cond.Fields { return t.fields }
