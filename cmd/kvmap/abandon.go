package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/cli/cmdenv"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// abandon forgets the unfinished imports into an entity, or else all of them.
func (a *app) abandon(ctx context.Context, entity string) error {
	return a.WithExisting(ctx, cmdenv.Writing, func(store stores.Store) error {
		db := core.New(store)
		imports, err := untyped.Imports(ctx, db)
		if errors.Is(err, errs.ErrCorrupt) && entity == "" {
			return a.abandonDamaged(ctx, db)
		}
		if err != nil {
			return err
		}
		imports = slices.DeleteFunc(imports, func(s *untyped.ImportState) bool { return entity != "" && s.Entities[entity] == nil })
		if len(imports) == 0 {
			return errs.New(errs.ErrNotFound, "there is no unfinished import to abandon")
		}
		for _, s := range imports {
			if err := untyped.ForgetImport(ctx, db, s); err != nil {
				return err
			}
			result := map[string][]string{"abandoned": s.Names()}
			if err := cmdenv.Report(&a.Env, result, "abandoned an import, whose records stay in %s", describeRecords(s)); err != nil {
				return err
			}
		}
		return nil
	})
}

// abandonDamaged forgets every import, since a damaged state does not say which it is of.
func (a *app) abandonDamaged(ctx context.Context, db *core.DB) error {
	if err := untyped.ForgetImports(ctx, db); err != nil {
		return err
	}
	return cmdenv.Report(&a.Env, map[string][]string{"abandoned": {}}, "abandoned every import, whose records stay")
}

// describeRecords names an import's entities, with the integer keys that it reserved.
func describeRecords(s *untyped.ImportState) string {
	places := s.Names()
	for i, name := range places {
		if part := s.Entities[name]; part.Keys.First > 0 {
			places[i] += fmt.Sprintf(" (among the auto keys %d to %d)", part.Keys.First, part.Keys.First+part.Keyless-1)
		}
	}
	return strings.Join(places, ", ")
}
