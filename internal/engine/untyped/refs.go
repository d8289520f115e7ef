package untyped

import (
	"cmp"
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/integrity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// EnforcesRefs reports whether CheckRefs has anything to do.
func (e *Entity) EnforcesRefs() bool { return e.schema.EnforcesRefs() }

// CheckRefs makes sure that the enforced references of a Loader's records have targets.
// If one does not, it returns the first such line with the error.
func (e *Entity) CheckRefs(ctx context.Context, changes []Change) (line int, _ error) {
	var records []stores.Entry
	err := e.read(ctx, func(source txn.Reader) error {
		return txn.Detached(source).Get(ctx, e.changedKeys(changes), func(_ int, stored stores.Entry) error {
			records = append(records, stored)
			return nil
		})
	})
	if err != nil {
		return 0, err
	}
	enforced := slices.DeleteFunc(slices.Clone(e.schema.References), func(ref entity.Reference) bool { return !ref.Enforced() })
	findings, err := integrity.CheckRefs(ctx, e.db, e.schema, enforced, records)
	if err != nil || len(findings) == 0 {
		return 0, err
	}

	lines := map[string]int{}
	for _, c := range changes {
		lines[string(c.Key)] = c.Line
	}
	lineOf := func(f integrity.Finding) int { return lines[string(f.Entry.Key)] }
	first := slices.MinFunc(findings, func(a, b integrity.Finding) int { return cmp.Compare(lineOf(a), lineOf(b)) })
	return lineOf(first), errs.New(errs.ErrConstraint, "%s", first.Error.Error())
}
