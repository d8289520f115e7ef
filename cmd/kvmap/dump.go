package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/dump"
	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/terminal"
	"github.com/kvmap/kvmap/stores"
)

func (a *app) exportCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "export [ENTITY...]",
		Short: "Write entities, with their schemas, to standard output as JSON Lines",
		Long: `Write all entities or the named ones, with their schemas, to standard output as
JSON Lines. Import gives them back. For the records alone, use query --json.
The record of applied migration steps goes along: only a new store, or one that has
had the same steps, takes the export.

An export is no snapshot: stop the writers, or export a backup.`,
		Example:           "  kvmap export > app.jsonl\n  kvmap export users addresses | gzip > users.jsonl.gz",
		ValidArgsFunction: a.completeEntities,
		RunE: func(cmd *cobra.Command, args []string) error {
			export := func(all engine.Catalog) error {
				return dump.Export(cmd.Context(), terminal.Guard(os.Stdout), all, args...)
			}
			if terminal.Is(os.Stdout) { // where progress would mix with the lines
				return a.withCatalog(cmd.Context(), reading, export)
			}
			return a.withWatched(cmd.Context(), reading, func(_ *engine.DB, all engine.Catalog) error { return export(all) })
		},
	}
}

func (a *app) importCommand() *cobra.Command {
	opts := dump.Options{Input: &a.input}
	var skip bool
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Read an export, or JSON records for an existing entity",
		Long: `Read an export, or with --entity, JSON Lines or a JSON array of records for an
existing entity. The FILE - is standard input. Field names may be in another case
or in snake_case.

All of the input is checked before the first write. If anything fails, nothing
is imported.`,
		Example: `  kvmap import app.jsonl --store pebble:data
  gunzip < app.jsonl.gz | kvmap import -
  kvmap import people.json --entity users --zone Europe/Prague`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return withInput(cmd.Context(), args[0], func(input io.Reader) error { return a.load(cmd, input, opts, skip) })
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&opts.Entity, "entity", "e", "", "the `ENTITY` that the records are for, unless the file is an export")
	flags.BoolVar(&opts.Replace, "replace", false, "write over the records that have the same keys, whole")
	flags.BoolVar(&skip, "skip-bad", false, "report the records that cannot be imported, and import the rest")
	flags.BoolVar(&a.input.IgnoreUnknown, "ignore-unknown", false, "drop the fields that the entity does not have")
	flags.BoolVar(&a.input.NullAsZero, "null-as-zero", false, "take null for zero or empty, in a field that has no nil")
	_ = cmd.RegisterFlagCompletionFunc("entity", a.completeEntities) // fails only for a flag that is missing
	return cmd
}

// withInput opens a file, or standard input for "-". It reads a pipe to its end
// first, since the other end may need the store that the import will lock.
func withInput(ctx context.Context, name string, use func(io.Reader) error) (err error) {
	file := os.Stdin
	if name != "-" {
		if file, err = os.Open(name); err != nil {
			return err
		}
		defer file.Close()
	}
	switch info, err := file.Stat(); {
	case err != nil:
		return err
	case info.IsDir():
		return errs.New(errs.ErrInvalid, "%s is a directory: give a file of JSON", name)
	case info.Mode().IsRegular():
		return use(file)
	}
	return dump.Drain(interruptible(ctx, file), use)
}

func (a *app) load(cmd *cobra.Command, input io.Reader, opts dump.Options, skip bool) error {
	debug.SetGCPercent(300) // an import keeps little and discards much, so collections would take a sixth of its time
	open := a.withExisting
	if opts.Entity == "" {
		open = a.withStore
	}
	var result dump.Result
	err := withProgress("opening", func(p *terminal.Progress) error {
		opts.Progress = func(stage string, n int) { p.Add("records "+stage+":", n) }
		if skip {
			opts.Skip = func(err error) { p.Aside(func() { complain(fmt.Errorf("skipped %w", err)) }) }
		}
		return open(cmd.Context(), writing, func(store stores.Store) (err error) {
			result, err = dump.Import(cmd.Context(), engine.New(store), input, opts)
			return err
		})
	})
	switch {
	case err != nil:
		return err
	case result.Skipped > 0:
		return report(a, result, "imported %s, and skipped %d", counted(result.Imported, "record"), result.Skipped)
	}
	return report(a, result, "imported %s", counted(result.Imported, "record"))
}
