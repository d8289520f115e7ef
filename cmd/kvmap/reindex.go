package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/cli/cmdenv"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/untyped"
)

func (a *app) reindexCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "reindex [ENTITY [INDEX...]]",
		Short:             "Repair indexes in place: all, an entity's, or those named",
		Example:           "  kvmap reindex\n  kvmap reindex users City City+Created",
		ValidArgsFunction: a.completeEntity,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return a.reindex(cmd.Context(), nil, nil)
			}
			return a.reindex(cmd.Context(), args[:1], args[1:])
		},
	}
}

// reindex repairs the named indexes of the named entities. No names stand for all.
func (a *app) reindex(ctx context.Context, entities, indexes []string) error {
	var chosen untyped.Catalog
	err := a.WithScanProgress(ctx, cmdenv.Writing, func(_ *core.DB, all untyped.Catalog) (err error) {
		chosen, err = all.Choose(entities)
		if err != nil {
			return err
		}
		for _, e := range chosen {
			if err := e.Reindex(ctx, indexes); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return cmdenv.Report(&a.Env, map[string][]string{"reindexed": chosen.Names()}, "the indexes are right")
}
