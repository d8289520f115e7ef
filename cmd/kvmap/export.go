package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/cli/cmdenv"
	"github.com/kvmap/kvmap/internal/cli/dump"
	"github.com/kvmap/kvmap/internal/cli/status"
	"github.com/kvmap/kvmap/internal/cli/terminal"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/stores"
)

func (a *app) exportCommand() *cobra.Command {
	var decrypt bool
	cmd := &cobra.Command{
		Use:   "export [ENTITY...]",
		Short: "Write entities, with their schemas, to standard output as JSON Lines",
		Long: `Write all entities or the named ones, with their schemas, to standard output as
JSON Lines. Import gives them back. For the records alone, use query --json.
The record of applied migration steps goes along: only a new store, or one that has
had the same steps, takes the export.

An export holds the data of one moment, and writers need not stop. Redis and sharded
stores have no snapshots: there it fails if an entity with unique indexes or enforced
references is written meanwhile, and other entities may mix moments.

An export is in clear, so an encrypted entity takes --decrypt and its keys. To keep it
encrypted, use backup or copy.`,
		Example:           "  kvmap export > app.jsonl\n  kvmap export users addresses | gzip > users.jsonl.gz",
		ValidArgsFunction: a.completeEntities,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.export(cmd.Context(), args, decrypt)
		},
	}
	cmd.Flags().BoolVar(&decrypt, "decrypt", false, "export encrypted entities too, in clear")
	return cmd
}

func (a *app) export(ctx context.Context, names []string, decrypt bool) error {
	var imports []status.Work
	export := func(db *core.DB, all untyped.Catalog) (err error) {
		if err := dump.CheckEncrypted(all, names, decrypt); err != nil {
			return err
		}
		imports, err = status.UnfinishedImports(ctx, db)
		if err != nil {
			return err
		}
		return dump.Export(ctx, terminal.Guard(os.Stdout), all, names...)
	}
	var err error
	if terminal.Is(os.Stdout) { // where progress would mix with the lines
		err = a.WithExisting(ctx, cmdenv.Reading, func(store stores.Store) error { return a.UseCatalog(ctx, store, export) })
	} else {
		err = a.WithScanProgress(ctx, cmdenv.Reading, export)
	}
	if err != nil {
		return err
	}
	return status.PrintUnfinished(os.Stderr, imports)
}
