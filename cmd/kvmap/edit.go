package main

import (
	"context"

	"github.com/kvmap/kvmap/internal/cli/adminwire"
	"github.com/kvmap/kvmap/internal/cli/cmdenv"
	"github.com/kvmap/kvmap/internal/cli/edit"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/stores"
)

// edit makes a change, and has report print its result, or the error with what was done by then.
func (a *app) edit(ctx context.Context, r edit.Request, report func(untyped.Catalog, edit.Result, error) error) error {
	r.Zone = a.zone
	if a.IsProgram() {
		// The catalog is read first, so that a failure to read it cannot hide a change that was made.
		return a.WithLive(ctx, func(store stores.Store) error {
			return a.UseCatalog(ctx, store, func(_ *core.DB, all untyped.Catalog) error {
				result, err := cmdenv.WriteInProgram(ctx, &a.Env, adminwire.Edit, r)
				return report(all, result, err)
			})
		})
	}
	opts := cmdenv.Writing
	if r.Preview {
		opts = cmdenv.Reading
	}
	return a.WithCatalog(ctx, opts, func(all untyped.Catalog) error {
		result, err := edit.Apply(ctx, all, r)
		return report(all, result, err)
	})
}

// write makes a change to one record, and prints that as it is stored.
func (a *app) write(ctx context.Context, r edit.Request) error {
	return a.edit(ctx, r, func(all untyped.Catalog, result edit.Result, err error) error {
		if err != nil {
			return err
		}
		e, err := all.Find(r.Entity)
		if err != nil {
			return err
		}
		return a.show(ctx, all, e, nil, *result.Written)
	})
}
