package integrity

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/batch"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// CheckNewRequired holds the existing records to each required tag of the handle's Go type
// that they have not been checked for. Writers enforce those already, so one pass is enough.
// If a record breaks any, all of them leave the catalog.
func CheckNewRequired(ctx context.Context, h *core.Handle) error {
	s, err := h.Schema()
	if err != nil {
		return err
	}
	var rules []entity.Requirement
	for _, rule := range s.Requirements {
		unchecked := slices.ContainsFunc(s.Refs, func(r catalog.Ref) bool { return r.Field == rule.Field && r.Unchecked })
		if unchecked && s.Model.Entity.Requires(rule.Field) {
			rules = append(rules, rule)
		}
	}
	if len(rules) == 0 {
		return nil
	}
	db := h.DB()
	broken := scanRequired(ctx, db, s, rules)
	if broken != nil && !errors.Is(broken, errs.ErrConstraint) { // a later try may succeed
		return errs.InRecord(s.Name, nil, broken)
	}
	if err := endRequired(ctx, db, s.Name, rules, broken == nil); err != nil {
		return errors.Join(broken, errs.InRecord(s.Name, nil, err))
	}
	if broken != nil {
		return fmt.Errorf("%w: set it in the stored records before you add the tag, or add the tag with a migration that does", broken)
	}
	return nil
}

// scanRequired returns the error of the first record that breaks a rule.
func scanRequired(ctx context.Context, db *core.DB, s *entity.Schema, rules []entity.Requirement) error {
	opener := entity.Opener{Schema: s}
	return batch.Pages(ctx, db.Store, stores.Range{Space: s.Space}, batch.NewSizer(), func(page []stores.Entry) error {
		for _, e := range page {
			document, err := opener.OpenDoc(e)
			if err != nil {
				return err
			}
			if err := s.CheckRequired(rules, document); err != nil {
				return s.Fail(e.Key, err)
			}
		}
		return nil
	})
}

// endRequired marks the rules as checked if they hold, and otherwise removes them.
func endRequired(ctx context.Context, db *core.DB, name string, rules []entity.Requirement, hold bool) error {
	return editEntry(ctx, db, name, func(e *catalog.Entity) (*catalog.Entity, error) {
		for _, rule := range rules {
			if hold && !e.Requires(rule.Field) {
				return nil, errs.InField(rule.Field, errs.New(errs.ErrConflict, "another process has given up its tag required: register again"))
			}
			i := slices.IndexFunc(e.Refs, func(r catalog.Ref) bool { return r.Field == rule.Field && r.Unchecked })
			if i >= 0 {
				e.Refs[i].Required = hold
				e.Refs[i].Unchecked = false
			}
		}
		return e, nil
	})
}
