package edit

import (
	"context"

	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
)

func (c *change) delete(ctx context.Context) (Result, error) {
	keys, err := browse.Keys(&c.input, c.entity, c.Keys)
	if err != nil {
		return Result{}, err
	}
	opts := untyped.DeleteOptions{Cascade: c.Cascade, Preview: c.Preview}
	if c.IfRevision != "" {
		opts.Check = c.checkRevision
	}
	deletion, err := c.entity.Delete(ctx, keys, opts)
	if err != nil {
		return Result{}, err
	}
	if c.IfRevision != "" && deletion.Deleted == 0 {
		return Result{}, c.entity.Fail(keys[0], errs.ErrNotFound)
	}
	return Result{Deletion: deletion}, nil
}

func (c *change) deleteWhere(ctx context.Context) (Result, error) {
	conds, err := browse.Conditions(&c.input, c.entity, c.Where)
	if err != nil {
		return Result{}, err
	}
	deletion, err := c.entity.DeleteWhere(ctx, conds, untyped.DeleteOptions{Cascade: c.Cascade, Preview: c.Preview})
	return Result{Deletion: deletion}, err
}
