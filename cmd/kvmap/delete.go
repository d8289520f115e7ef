package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/cli/cmdenv"
	"github.com/kvmap/kvmap/internal/cli/edit"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
)

func (a *app) deleteCommand() *cobra.Command {
	var r edit.Request
	var yes, dryRun bool
	cmd := &cobra.Command{
		Use:   "delete ENTITY {KEY... | --where CONDITION...}",
		Short: "Delete the records with some keys, or those that meet conditions",
		Long: `Delete the records with some keys, all or none, or those that meet all the conditions.

With --where it says what it would delete, and does so only with --yes. Conditions are
those of query, each an argument of its own. The records go in batches of up to
1,000, each of which tests the conditions again. If it is interrupted, run it again.`,
		Example: `  kvmap delete users 42 43
  kvmap delete film 7 --cascade --dry-run
  kvmap delete orders --where Status=draft 'Created<2024-01-01' --zone UTC --yes`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: a.completeEntity,
		RunE: func(cmd *cobra.Command, args []string) error {
			r.Entity = args[0]
			switch {
			case len(r.Where) > 0:
				r.Op = edit.DeleteWhere
				r.Where = append(r.Where, args[1:]...)
			case len(args) > 1:
				r.Op = edit.Delete
				r.Keys = args[1:]
			default:
				return errs.New(errs.ErrInvalid, "give the keys of the records to delete, or --where and conditions")
			}
			r.Preview = dryRun || r.Op == edit.DeleteWhere && !yes
			return a.delete(cmd.Context(), r, dryRun)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&r.Where, "where", nil, "delete the records that meet a `CONDITION`, and those that follow it")
	flags.BoolVar(&r.Cascade, "cascade", false, "let ondelete=cascade and ondelete=unlink change other records")
	flags.BoolVarP(&yes, "yes", "y", false, "carry out a deletion by condition")
	flags.BoolVar(&dryRun, "dry-run", false, "only say what would be deleted")
	return cmd
}

// deletionReport is the JSON that delete prints.
type deletionReport struct {
	untyped.Deletion
	Preview bool `json:"preview,omitempty"`
}

func (a *app) deleteKeys(ctx context.Context, entity string, keys []string, cascade bool) error {
	return a.delete(ctx, edit.Request{Op: edit.Delete, Entity: entity, Keys: keys, Cascade: cascade}, false)
}

// delete carries a request out, and says what it did. If cascades refuse it, it says what they are.
func (a *app) delete(ctx context.Context, r edit.Request, dryRun bool) error {
	err := a.runDeletion(ctx, r, dryRun)
	if errors.Is(err, untyped.ErrWouldCascade) {
		r.Preview = true
		return errors.Join(err, a.runDeletion(ctx, r, true))
	}
	return err
}

func (a *app) runDeletion(ctx context.Context, r edit.Request, dryRun bool) error {
	return a.edit(ctx, r, func(_ untyped.Catalog, result edit.Result, err error) error {
		if err != nil && result.Deleted > 0 && !r.Preview {
			return fmt.Errorf("%w\nbefore that, it %s", err, describeDeletion(result.Deletion, false))
		}
		if err != nil {
			return err
		}
		report := deletionReport{Deletion: result.Deletion, Preview: r.Preview}
		if err := cmdenv.Report(&a.Env, report, "%s", describeDeletion(result.Deletion, r.Preview)); err != nil {
			return err
		}
		if !r.Preview || dryRun || result.Deleted == 0 {
			return nil
		}
		if len(result.Cascades) > 0 && !r.Cascade {
			return cmdenv.Unconfirmed("--yes --cascade")
		}
		return cmdenv.Unconfirmed("--yes")
	})
}

func describeDeletion(d untyped.Deletion, preview bool) string {
	deleted := "deleted"
	unlinked := "unlinked"
	if preview {
		deleted = "would delete"
		unlinked = "would unlink"
	}
	lines := []string{deleted + " " + cmdenv.Counted(d.Deleted, "record")}
	for _, c := range d.Cascades {
		if c.Deleted > 0 {
			lines = append(lines, fmt.Sprintf("  and %s %s of %s", deleted, cmdenv.Counted(c.Deleted, "record"), c.Entity))
		}
		if c.Unlinked > 0 {
			lines = append(lines, fmt.Sprintf("  and %s %s of %s", unlinked, cmdenv.Counted(c.Unlinked, "record"), c.Entity))
		}
	}
	return strings.Join(lines, "\n")
}
