package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/cli/adminclient"
	"github.com/kvmap/kvmap/internal/cli/cmdenv"
	"github.com/kvmap/kvmap/internal/cli/terminal"
	"github.com/kvmap/kvmap/internal/cli/upkeep"
	"github.com/kvmap/kvmap/stores"
)

func (a *app) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "backup PATH",
		Short: "Copy a store, as of one moment, to a new path",
		Long: `Copy a store, as of one moment, to a new path. The copy of a Pebble or SQLite store
is of the same kind, and any other is a bbolt file. On Redis it fails if writes keep
coming, and on an unordered store each record is of a moment of its own.

If a program has a bbolt or Pebble store open, give the URL of its admin handler as the
store. The program then makes the backup, which is always a bbolt file.`,
		Example: "  kvmap backup --store app.db monday.db\n  kvmap verify --store monday.db\n" +
			"  KVMAP_TOKEN=… kvmap backup --store http://localhost:8080/admin monday.db",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if a.IsProgram() {
				return a.downloadBackup(cmd.Context(), args[0])
			}
			return a.writeCopy(cmd.Context(), args[0], upkeep.Backup)
		},
	}
}

func (a *app) compactCommand() *cobra.Command {
	var renumber bool
	cmd := &cobra.Command{
		Use:   "compact [PATH]",
		Short: "Give back the free space of a bbolt, Pebble or SQLite store",
		Long: `Give back the free space of a Pebble or SQLite store, in place. With a PATH, leave
the store as it is and write a compact copy there, which is the way for bbolt.
This also removes the old bytes of records that have since been encrypted or rekeyed.

In place, SQLite may renumber the rowids of the application's own tables that have
no INTEGER PRIMARY KEY. A file with such a table needs --renumber-rowids, or a PATH.`,
		Example: "  kvmap compact --store pebble:data\n  kvmap compact --store app.db small.db",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if a.IsProgram() {
				return cmdenv.ErrNotThroughProgram
			}
			if len(args) > 0 {
				return a.writeCopy(cmd.Context(), args[0], upkeep.CompactInto)
			}
			compact := upkeep.Compact
			if renumber {
				compact = upkeep.CompactRenumbering
			}
			if err := a.maintain(cmd.Context(), cmdenv.Writing, "compacting", compact); err != nil {
				return err
			}
			return cmdenv.Report(&a.Env, map[string]bool{"compacted": true}, "compacted")
		},
	}
	cmd.Flags().BoolVar(&renumber, "renumber-rowids", false, "let SQLite renumber the rowids of tables that are not kvmap's")
	return cmd
}

// upkeepFunc works on the store that was opened from url.
type upkeepFunc func(ctx context.Context, store stores.Store, url string) error

// copyFunc writes a copy of that store to a path.
type copyFunc func(ctx context.Context, store stores.Store, url, path string) error

func (a *app) writeCopy(ctx context.Context, path string, write copyFunc) error {
	err := a.maintain(ctx, cmdenv.Reading, "writing "+path, func(ctx context.Context, store stores.Store, url string) error {
		return write(ctx, store, url, path)
	})
	if err != nil {
		return err
	}
	return a.reportCopy(path)
}

func (a *app) downloadBackup(ctx context.Context, path string) error {
	err := cmdenv.WithProgress("writing "+path, func(p *terminal.Progress) error {
		return a.WithProgram(func(client *adminclient.Client) error { return client.Backup(ctx, path, p.Set) })
	})
	if err != nil {
		return err
	}
	return a.reportCopy(path)
}

func (a *app) reportCopy(path string) error {
	return cmdenv.Report(&a.Env, map[string]string{"wrote": path}, "wrote %s", path)
}

func (a *app) maintain(ctx context.Context, opts stores.Options, stage string, work upkeepFunc) error {
	url, err := a.URL()
	if err != nil {
		return err
	}
	return cmdenv.WithProgress(stage, func(*terminal.Progress) error {
		return a.WithExisting(ctx, opts, func(store stores.Store) error { return work(ctx, store, url) })
	})
}
