package mapper

import (
	"cmp"

	"github.com/kvmap/kvmap/internal/errs"
)

// Scope returns a collection for which only the records that meet every condition
// exist: in gets, queries, deletes and Watch, and wherever a relation leads back to the
// entity. A write whose old or new record is outside is ErrConstraint, and so is a delete
// that would cascade to one or unlink it. A Delete of one does nothing. Records of other
// entities are not limited.
//
// The conditions test the record's own fields. With Has, a path through a relation, a
// bad field or no condition at all, every call on the result is ErrInvalid.
//
// Scope makes no request, so it can be called for each of the application's. A scope of
// a scope has the conditions of both. docs/scopes.md has the rules.
func (c *Collection[T, K]) Scope(conds ...Cond) *Collection[T, K] {
	records, err := c.records.Scope(concat(nil, conds))
	return &Collection[T, K]{records, records.Adopt(c.with), records.Adopt(c.saving), cmp.Or(c.err, err)}
}

// requireUnscoped returns the error of a call that works only on a whole entity.
func (c *Collection[T, K]) requireUnscoped(call string) error {
	if c.records.Handle.Scope() == nil {
		return nil
	}
	err := errs.New(ErrInvalid, "%s works on every record of the entity: call it on a collection without a scope", call)
	return errs.InRecord(c.records.Name(), nil, err)
}
