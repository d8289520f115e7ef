package main

import (
	"context"
	"errors"
	"iter"
	"os"

	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/cli/terminal"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/stores"
)

// watchStart is where the watch command begins. The zero value is now.
type watchStart struct {
	cursor string
	oldest bool
}

func (a *app) watchCommand() *cobra.Command {
	var start watchStart
	cmd := &cobra.Command{
		Use:   "watch ENTITY",
		Short: "Print an entity's changes as they are committed",
		Long: `Print an entity's changes as they are committed, as a line of JSON each, until
interrupted. The entity needs the tag changes.

No other process can write to a bbolt file or a Pebble directory while this one has
it open. There the command needs --from or --all, and stops at the end of the log.
To watch such a store while a program writes to it, give the URL of its admin handler.`,
		Example: `  kvmap watch orders
  kvmap watch orders --all
  kvmap watch orders --from "$(tail -1 seen.jsonl | jq -r .cursor)" >> seen.jsonl`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeEntity,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			switch given := cmd.Flags().Changed("from"); {
			case given && start.oldest:
				return errs.New(errs.ErrInvalid, "--from and --all contradict each other")
			case given && start.cursor == "":
				return errs.New(errs.ErrInvalid, "--from is empty: give a cursor, or use --all")
			}
			err := a.WithLive(ctx, func(store stores.Store) error { return a.watch(ctx, store, args[0], start) })
			if errors.Is(err, errEndOfLog) || errors.Is(err, context.Canceled) {
				return nil
			}
			return err
		},
	}
	cmd.Flags().StringVar(&start.cursor, "from", "", "begin after the change with this `CURSOR` (default now)")
	cmd.Flags().BoolVar(&start.oldest, "all", false, "begin with the oldest change that is kept")
	return cmd
}

func (a *app) watch(ctx context.Context, store stores.Store, name string, start watchStart) error {
	owned := store.Capabilities().Owned
	if owned {
		store = finishedLogs{store}
	}
	return a.UseCatalog(ctx, store, func(_ *core.DB, all untyped.Catalog) error {
		e, err := all.Find(name)
		if err != nil {
			return err
		}
		if err := e.CheckKeys(); err != nil {
			return err
		}
		if start == (watchStart{}) {
			if start.cursor, err = e.Position(ctx); err != nil {
				return err
			}
			if owned {
				return errs.New(errs.ErrInvalid, "no other process can write to this store while it is open, "+
					"so no change would come: give --all or --from to print past ones")
			}
		}
		return e.Watch(ctx, start.cursor, func(c untyped.LoggedChange) error { return printChange(e.KeyType(), c) })
	})
}

var errEndOfLog = errors.New("the log has no more changes")

// finishedLogs is a store that nothing can append to. Its logs are numbered, as those of all
// the drivers that own their files are.
type finishedLogs struct{ stores.Store }

func (s finishedLogs) FollowLog(ctx context.Context, start stores.LogStart) iter.Seq2[stores.LogEntry, error] {
	return stores.FollowNumberedLog(ctx, s.Store, start, func(context.Context) error { return errEndOfLog })
}

// printChange writes its line at once, so that a pipe sees each change as it comes.
func printChange(keyType *shape.Type, c untyped.LoggedChange) error {
	op := "update"
	switch {
	case c.New == nil:
		op = "delete"
	case c.Old == nil:
		op = "insert"
	}
	line, err := jsondoc.Append([]byte(`{"op":"`+op+`","key":`), keyType, c.Key)
	if err != nil {
		return err
	}
	if line, err = appendRecord(append(line, `,"old":`...), c.Type, c.Old); err != nil {
		return err
	}
	if line, err = appendRecord(append(line, `,"new":`...), c.Type, c.New); err != nil {
		return err
	}
	line = append(line, `,"cursor":"`+c.Cursor+"\"}\n"...)
	_, err = terminal.Guard(os.Stdout).Write(line)
	return err
}

func appendRecord(line []byte, t *shape.Type, document []byte) ([]byte, error) {
	if document == nil {
		return append(line, "null"...), nil
	}
	return jsondoc.Append(line, t, document)
}
