package core

import (
	"context"
	"errors"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/schema"
	"github.com/kvmap/kvmap/internal/mem"
)

// Validate calls the Validate method of the struct at p. What that reads is part of the
// transaction, where one can hold more than one record.
func (tx *Tx) Validate(ctx context.Context, model *schema.Model, p mem.Pointer) error {
	if model.Validation != schema.ContextValidate || tx.db.Sharded() {
		return model.Validate(ctx, p)
	}
	err := tx.CallReadOnly(ctx, func(ctx context.Context) error { return model.Validate(ctx, p) })
	if errors.Is(err, ErrReadOnly) {
		return errs.New(errs.ErrInvalid, "Validate cannot write: put both writes in an Update")
	}
	return err
}
