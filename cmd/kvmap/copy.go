package main

import (
	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/terminal"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/stores"
)

func (a *app) copyCommand() *cobra.Command {
	var opts migrate.CopyOptions
	cmd := &cobra.Command{
		Use:   "copy DESTINATION [ENTITY...]",
		Short: "Copy entities to another store of any kind, and verify them there",
		Long: `Copy all entities or the named ones to another store of any kind, and verify them
there. Keys, versions, expiry and auto-key counters are kept. Stop the source's
writers first.`,
		Example: "  kvmap copy --store app.db postgres://app@db.example.com/app\n  kvmap copy redis://localhost sessions",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if source, _ := a.url(); source == args[0] {
				return errs.New(errs.ErrInvalid, "the destination is the store itself")
			}
			opts.Entities = args[1:]
			copied := map[string]int{}
			err := withProgress("opening", func(p *terminal.Progress) error {
				opts.Progress = func(at migrate.Progress) {
					p.Set(at.Phase+" "+at.Entity+":", at.Done, at.Total)
					copied[at.Entity] = at.Done
				}
				return a.withStore(cmd.Context(), reading, func(from stores.Store) error {
					return withURL(cmd.Context(), args[0], writing, func(to stores.Store) error { return migrate.Copy(cmd.Context(), from, to, opts) })
				})
			})
			if err != nil {
				return err
			}
			total := 0
			for _, n := range copied {
				total += n
			}
			return report(a, map[string]int{"copied": total}, "copied and verified %s", counted(total, "record"))
		},
	}
	cmd.Flags().BoolVar(&opts.Overwrite, "overwrite", false, "replace, whole, the entities that have records in the destination")
	return cmd
}
