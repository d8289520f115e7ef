package engine

import "github.com/kvmap/kvmap/internal/query"

// Scope returns the collection of those records that meet some conditions. With an
// error it returns one that has no record, and fails every test of one.
func (c *Collection) Scope(conds []query.Cond) (*Collection, error) {
	scope := c.Handle.Scope().Narrow(c.Handle.Handle, conds)
	scoped := *c
	scoped.Binding = c.Within(scope)
	return &scoped, scope.Err()
}

// NewQuery returns the query for all of the collection's records. Its conditions begin
// with those of the scope, so that the planner can pick an index for them.
func (c *Collection) NewQuery() Query {
	return Query{Collection: c, Spec: query.Spec{Conds: c.Handle.Scope().Conds()}}
}

// ownConds returns the query's conditions without those of its collection's scope.
func (q *Query) ownConds() []query.Cond { return q.Conds[len(q.Collection.Handle.Scope().Conds()):] }
