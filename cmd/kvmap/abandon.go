package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/kvmap/kvmap/internal/cli/adminwire"
	"github.com/kvmap/kvmap/internal/cli/cmdenv"
	"github.com/kvmap/kvmap/internal/cli/dump"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/stores"
)

// abandon forgets the unfinished imports into an entity, or else all of them.
func (a *app) abandon(ctx context.Context, entity string) error {
	if a.IsProgram() {
		done, err := cmdenv.WriteInProgram(ctx, &a.Env, adminwire.Abandon, entity)
		return errors.Join(a.reportAbandoned(done), err)
	}
	return a.WithExisting(ctx, cmdenv.Writing, func(store stores.Store) error {
		done, err := dump.Abandon(ctx, core.New(store), entity)
		return errors.Join(a.reportAbandoned(done), err)
	})
}

func (a *app) reportAbandoned(done dump.Abandoned) error {
	if done.All {
		return cmdenv.Report(&a.Env, map[string][]string{"abandoned": {}}, "abandoned every import, whose records stay")
	}
	for _, s := range done.Imports {
		result := map[string][]string{"abandoned": s.Names()}
		if err := cmdenv.Report(&a.Env, result, "abandoned an import, whose records stay in %s", describeRecords(s)); err != nil {
			return err
		}
	}
	return nil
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
