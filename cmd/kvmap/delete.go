package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/cli/cmdenv"
	"github.com/kvmap/kvmap/internal/engine/untyped"
)

func (a *app) deleteCommand() *cobra.Command {
	var cascade bool
	cmd := &cobra.Command{
		Use:               "delete ENTITY KEY...",
		Short:             "Delete the records with some keys, all or none",
		Example:           "  kvmap delete users 42 43\n  kvmap delete film 7 --cascade",
		Args:              cobra.MinimumNArgs(2),
		ValidArgsFunction: a.completeEntity,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.delete(cmd.Context(), args[0], args[1:], cascade)
		},
	}
	cmd.Flags().BoolVar(&cascade, "cascade", false, "let ondelete=cascade and ondelete=unlink change other records")
	return cmd
}

func (a *app) delete(ctx context.Context, entity string, words []string, cascade bool) error {
	return a.WithEntity(ctx, cmdenv.Writing, entity, func(_ untyped.Catalog, e *untyped.Entity) error {
		keys, err := browse.Keys(&a.Input, e, words)
		if err != nil {
			return err
		}
		n, err := e.Delete(ctx, keys, cascade)
		if err != nil {
			return err
		}
		return cmdenv.Report(&a.Env, map[string]int{"deleted": n}, "deleted %s", cmdenv.Counted(n, "record"))
	})
}
