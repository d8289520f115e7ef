package planner

import (
	"strings"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/query/cond"
)

// shownPath returns a field's path for a message. A map's key is data, which an encrypted entity withholds.
func (t *Table) shownPath(path string) string {
	if !t.Entity.Encrypted {
		return path
	}
	return t.withoutMapKey(path)
}

// withoutMapKey returns a path, which may begin with a minus sign, with * for a map's key.
func (t *Table) withoutMapKey(path string) string {
	name := strings.TrimPrefix(path, "-")
	return path[:len(path)-len(name)] + cond.WithoutMapKey(t.declared, name)
}

// Fail places the error of conditions that cannot be bound. It returns nil for nil.
func (t *Table) Fail(err error) error {
	if e, ok := err.(*errs.Error); ok && e.Entity == "" { //nolint:errorlint // an Error deeper in the chain is about something else
		err = errs.InPath(t.shownPath(e.Field), e)
	}
	return t.Entity.Redact(errs.InRecord(t.Entity.Name, nil, err))
}
