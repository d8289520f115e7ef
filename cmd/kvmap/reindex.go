package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/cli/adminwire"
	"github.com/kvmap/kvmap/internal/cli/cmdenv"
	"github.com/kvmap/kvmap/internal/cli/edit"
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
			var r edit.ReindexRequest
			if len(args) > 0 {
				r = edit.ReindexRequest{Entities: args[:1], Indexes: args[1:]}
			}
			names, err := a.reindex(cmd.Context(), r)
			if err != nil {
				return err
			}
			names = append([]string{}, names...) // so that none is [] in JSON
			return cmdenv.Report(&a.Env, map[string][]string{"reindexed": names}, "the indexes are right")
		},
	}
}

// reindex returns the names of the entities that it has repaired.
func (a *app) reindex(ctx context.Context, r edit.ReindexRequest) (names []string, err error) {
	if a.IsProgram() {
		return cmdenv.WriteInProgram(ctx, &a.Env, adminwire.Reindex, r)
	}
	err = a.WithScanProgress(ctx, cmdenv.Writing, func(_ *core.DB, all untyped.Catalog) (err error) {
		names, err = edit.Reindex(ctx, all, r)
		return err
	})
	return names, err
}
