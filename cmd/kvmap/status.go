package main

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/cli/cmdenv"
	"github.com/kvmap/kvmap/internal/cli/edit"
	"github.com/kvmap/kvmap/internal/cli/status"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show migration steps, unfinished work, held locks and encryption keys",
		Long: `Show the applied and half-done migration steps, unfinished work, the locks that are held,
and the IDs of the encryption keys in use. It needs no keys, and reads none of your records.
Unfinished work gives the exit code 7, whether its process is alive or not.`,
		Example: "  kvmap status\n  kvmap status --json | jq .locks",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.WithExisting(cmd.Context(), cmdenv.Reading, func(store stores.Store) error {
				return a.printStatus(cmd.Context(), core.New(store))
			})
		},
	}
}

func (a *app) printStatus(ctx context.Context, db *core.DB) error {
	s, err := status.Read(ctx, db)
	if err != nil {
		return err
	}
	if a.JSON {
		err = cmdenv.PrintJSON(s)
	} else {
		err = s.Print(os.Stdout)
	}
	if err == nil && len(s.Unfinished) > 0 {
		return errs.New(cmdenv.ErrUnfinished, "the store has unfinished work")
	}
	return err
}

func (a *app) unlockCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "unlock NAME",
		Short: "Release a lock whose holder is dead or stuck",
		Long: `Say who holds a lock, and with --yes release it. Its fencing token is kept.

A dead holder's lock is taken over after one lease anyway. A holder that is alive goes on
beside the next one until its next renewal, up to a quarter of a lease: stop it first.`,
		Example: "  kvmap unlock nightly-report --yes",
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return a.unlock(cmd.Context(), args[0], yes) },
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "release the lock")
	return cmd
}

func (a *app) unlock(ctx context.Context, name string, yes bool) error {
	var held []status.Lock
	err := a.WithExisting(ctx, cmdenv.Reading, func(store stores.Store) (err error) {
		held, err = status.HeldLocks(ctx, core.New(store))
		return err
	})
	if err != nil {
		return err
	}
	i := slices.IndexFunc(held, func(l status.Lock) bool { return l.Name == name })
	if i < 0 {
		return errs.New(errs.ErrNotFound, "nobody holds a lock %q: status lists those that are held", name)
	}
	lock := held[i]
	described := fmt.Sprintf("%q, held by %s with the token %d, and %s", name, lock.Holder, lock.Token, lock.State())
	if !yes {
		if err := cmdenv.Report(&a.Env, lock, "would release %s", described); err != nil {
			return err
		}
		return cmdenv.Unconfirmed("--yes")
	}
	return a.edit(ctx, lock.Release(), func(_ untyped.Catalog, _ edit.Result, err error) error {
		if err != nil {
			return err
		}
		return cmdenv.Report(&a.Env, lock, "released %s", described)
	})
}
