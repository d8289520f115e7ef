package engine

import (
	"context"

	"github.com/kvmap/kvmap/internal/engine/hooks"
	"github.com/kvmap/kvmap/internal/engine/join"
	"github.com/kvmap/kvmap/internal/mem"
)

// OnWrite adds a hook for the entity. It gets records as the collection's reads give them.
func (c *Collection) OnWrite(with join.Tree, call func(ctx context.Context, old, next mem.Pointer) error) {
	hook := &hooks.Hook{Entity: c.Handle.Handle, Call: call}
	if scope := c.Handle.Scope(); scope != nil {
		hook.Within = scope.Contains
	}
	if len(c.Links) > 0 {
		hook.Attach = func(ctx context.Context, structs []mem.Pointer) error {
			if c.db.Sharded() { // where the transaction has room for one record
				return c.Attach(ctx, c.db.Uncached(), structs, with)
			}
			source, err := c.db.SourceOf(ctx)
			if err != nil {
				return err
			}
			return c.Attach(ctx, source, structs, with)
		}
	}
	c.db.Hooks.Add(hook)
}
