package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/cli/cmdenv"
	"github.com/kvmap/kvmap/internal/engine/untyped"
)

// completeEntities offers the store's entities to the shell.
func (a *app) completeEntities(cmd *cobra.Command, _ []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
	defer cancel()
	_ = a.WithCatalog(ctx, cmdenv.Reading, func(all untyped.Catalog) error { // a completion has nowhere to show an error
		names = all.Names()
		return nil
	})
	return names, cobra.ShellCompDirectiveNoFileComp
}

// completeEntity is completeEntities for the first argument only.
func (a *app) completeEntity(cmd *cobra.Command, args []string, begun string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return a.completeEntities(cmd, args, begun)
}
