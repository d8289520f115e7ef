package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/cli/cmdenv"
	"github.com/kvmap/kvmap/internal/cli/restore"
	"github.com/kvmap/kvmap/internal/errs"
)

func (a *app) restoreCommand() *cobra.Command {
	job := restore.Job{Env: &a.Env}
	var abandon bool
	var passwordFile string
	cmd := &cobra.Command{
		Use:   "restore BACKUP",
		Short: "Make the store equal to a backup",
		Long: `Verify a backup, and make the store equal to it. Entities that the backup lacks are
deleted. A store that has entities is changed only with --yes, and a missing one is created.
The two may be of different kinds, and encrypted entities need no keys.

It first writes the backup beside the store's records, as a trial, so that a store which
cannot take it stays as it is. Programs then get errors until it has finished. If it is
interrupted, status says so: run it again.`,
		Example: "  kvmap restore monday.db --store app.db\n" +
			"  kvmap restore monday.db --store postgres://app@db.example.com/app --password-file db.secret --yes",
		Args: func(cmd *cobra.Command, args []string) error {
			if abandon && job.DryRun {
				return errors.New("--abandon has no --dry-run")
			}
			if abandon {
				return cobra.ExactArgs(0)(cmd, args)
			}
			return cobra.ExactArgs(1)(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if a.IsProgram() {
				return errs.New(errs.ErrInvalid, "a restore does not go through a running program: give the store's own path or URL")
			}
			url, err := a.URL()
			if err != nil {
				return err
			}
			job.Store, err = cmdenv.WithPassword(url, passwordFile)
			if err != nil {
				return err
			}
			if abandon {
				return job.Abandon(cmd.Context())
			}
			job.Backup = args[0]
			return job.Run(cmd.Context())
		},
	}
	flags := cmd.Flags()
	flags.BoolVarP(&job.Yes, "yes", "y", false, "replace all that the store has")
	flags.BoolVar(&job.DryRun, "dry-run", false, "only verify the backup, and say what would change")
	flags.BoolVar(&job.SkipTrial, "skip-trial", false, "for a store with no room for both: delete its records before any are written")
	flags.BoolVar(&abandon, "abandon", false, "forget a restore that was interrupted before it replaced anything")
	cmdenv.PasswordFlag(cmd, &passwordFile)
	return cmd
}
