package integrity

import (
	"errors"
	"strings"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/gotype/plan"
)

// checkDecodes returns why the program's Go type cannot read the opened record, or nil.
// It passes a record that only needs a newer type than this program has.
func checkDecodes(o *entity.Opener) error {
	if o.Schema.Model == nil {
		return nil
	}
	_, err := o.Make()
	if err == nil || errors.Is(err, plan.ErrUnknownVariant) || inWidenedField(o.Schema, err) {
		return nil
	}
	return err
}

// inWidenedField reports whether err is about a number that is wider in the catalog than in the model.
func inWidenedField(s *entity.Schema, err error) bool {
	placed, ok := errors.AsType[*errs.Error](err)
	if !ok {
		return false
	}
	names, declared, err := s.Model.Entity.Type.Lookup(placed.Field)
	if err != nil {
		return false
	}
	stored, err := doc.Resolve(s.Type, strings.Join(names, "."), true)
	return err == nil && stored.Type.Innermost().Kind != declared.Innermost().Kind
}
