package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/cli/cmdenv"
	"github.com/kvmap/kvmap/internal/cli/status"
	"github.com/kvmap/kvmap/internal/cli/terminal"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/stores"
)

func (a *app) copyCommand() *cobra.Command {
	var opts migrate.CopyOptions
	var passwordFile string
	cmd := &cobra.Command{
		Use:   "copy DESTINATION [ENTITY...]",
		Short: "Copy entities to another store of any kind, and verify them there",
		Long: `Copy all entities or the named ones to another store of any kind, and verify them
there. Keys, versions, expiry and auto-key counters are kept. The copy holds the data
of one moment. Redis and unordered stores have no snapshots: stop their writers first.

To keep a password out of the arguments, leave it out of the URL and use --password-file
or $` + cmdenv.PasswordVariable + `. Or put the whole URL in $` + destinationVariable + `,
and give - for DESTINATION.`,
		Example: "  kvmap copy --store app.db postgres://app@db.example.com/app\n  kvmap copy redis://localhost sessions",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			opts.Entities = args[1:]
			destination, err := destinationURL(args[0], passwordFile)
			if err != nil {
				return err
			}
			return a.copy(cmd.Context(), destination, opts)
		},
	}
	cmdenv.PasswordFlag(cmd, &passwordFile)
	cmd.Flags().BoolVar(&opts.Overwrite, "overwrite", false, "replace, whole, the entities that have records in the destination")
	return cmd
}

const destinationVariable = "KVMAP_DESTINATION"

func destinationURL(argument, passwordFile string) (string, error) {
	if argument == "-" {
		argument = os.Getenv(destinationVariable)
	}
	if argument == "" {
		return "", errs.New(errs.ErrInvalid, "the destination is empty: give a path or a URL, or set %s and give -", destinationVariable)
	}
	return cmdenv.WithPassword(argument, passwordFile)
}

func (a *app) copy(ctx context.Context, destination string, opts migrate.CopyOptions) error {
	if source, _ := a.URL(); source == destination { // WithExisting reports a missing URL
		return errs.New(errs.ErrInvalid, "the destination is the store itself")
	}
	copied := map[string]int{}
	var imports []status.Work
	err := cmdenv.WithProgress("opening", func(p *terminal.Progress) error {
		opts.Progress = func(at migrate.Progress) {
			p.Set(at.Phase+" "+at.Entity+":", at.Done, at.Total)
			copied[at.Entity] = at.Done
		}
		return a.WithExisting(ctx, cmdenv.Reading, func(from stores.Store) (err error) {
			if err := requireEntities(ctx, from, opts.Entities); err != nil {
				return err
			}
			imports, err = status.UnfinishedImports(ctx, core.New(from))
			if err != nil {
				return err
			}
			return cmdenv.WithDestination(ctx, destination, func(to stores.Store) error { return migrate.Copy(ctx, from, to, opts) })
		})
	})
	if errors.Is(err, errs.ErrExists) && !opts.Overwrite {
		return fmt.Errorf("%w, with --overwrite", err)
	}
	if err != nil {
		return err
	}
	if err := status.PrintUnfinished(os.Stderr, imports); err != nil {
		return err
	}
	total := 0
	for _, n := range copied {
		total += n
	}
	return cmdenv.Report(&a.Env, map[string]int{"copied": total}, "copied and verified %s", cmdenv.Counted(total, "record"))
}

// requireEntities is called before the destination is opened, so that arguments in the
// wrong order create no store.
func requireEntities(ctx context.Context, store stores.Store, names []string) error {
	if len(names) == 0 {
		return nil
	}
	all, err := untyped.Load(ctx, core.New(store))
	if err != nil {
		return err
	}
	_, err = all.Choose(names)
	return err
}
