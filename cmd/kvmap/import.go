package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/cli/adminclient"
	"github.com/kvmap/kvmap/internal/cli/cmdenv"
	"github.com/kvmap/kvmap/internal/cli/datafile"
	"github.com/kvmap/kvmap/internal/cli/dump"
	"github.com/kvmap/kvmap/internal/cli/infer"
	"github.com/kvmap/kvmap/internal/cli/sqlitefile"
	"github.com/kvmap/kvmap/internal/cli/terminal"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/stores"
)

func (a *app) importCommand() *cobra.Command {
	opts := dump.Options{Input: &a.Input}
	var fileFlags datafile.Flags
	var skip, abandon bool
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Read CSV, JSON, an SQLite database or an export",
		Long: `Read an export, or with --entity, records in CSV, TSV, JSON or JSON Lines. Any of
them may be gzipped, and the FILE - is standard input.

With --create, the entity is made from the file, and so is a missing store. Its
types and key are chosen from all the rows, and printed. What is ambiguous is an
error that names the flag to settle it. For an existing entity, field names may be
in another case or in snake_case.

All of the input is checked before the first write. If anything fails, nothing
is imported. If the process is killed, run the same command again to finish.`,
		Example: `  kvmap import people.csv --entity people --create
  kvmap import app.jsonl.gz --store pebble:data
  kvmap import people.json --entity users --zone Europe/Prague`,
		Args: func(cmd *cobra.Command, args []string) error {
			if abandon && len(args) > 0 {
				return errors.New("--abandon takes no FILE")
			}
			if abandon {
				return nil
			}
			return cobra.ExactArgs(1)(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if abandon {
				return a.abandon(cmd.Context(), opts.Entity)
			}
			opts.Source = sourceName(args[0])
			if sqlitefile.Is(args[0]) {
				return a.importSQLite(cmd, args[0], opts, skip)
			}
			return cmdenv.WithInput(cmd.Context(), args[0], func(content *io.SectionReader) error {
				fileFlags.Entity = opts.Entity
				return a.importFile(cmd.Context(), content, fileFlags, opts, skip)
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&opts.Entity, "entity", "e", "", "the `ENTITY` that the records are for, unless the file is an export")
	flags.BoolVar(&fileFlags.Create, "create", false, "make the entity from the file, and the store if it is missing")
	flags.BoolVar(&opts.Replace, "replace", false, "write over the records that have the same keys, whole")
	flags.BoolVar(&skip, "skip-bad", false, "report the records that cannot be imported, and import the rest")
	flags.BoolVar(&abandon, "abandon", false, "with no FILE: forget the imports that were killed, and keep their records")
	flags.BoolVar(&a.Input.IgnoreUnknown, "ignore-unknown", false, "drop the fields that the entity does not have")
	flags.BoolVar(&a.Input.NullAsZero, "null-as-zero", false, "take null for zero or empty, in a field that has no nil")
	addFileFlags(cmd, &fileFlags)
	addSQLiteFlags(cmd)
	_ = cmd.RegisterFlagCompletionFunc("entity", a.completeEntities) // fails only for a flag that is missing
	return cmd
}

func sourceName(file string) string {
	if file == "-" {
		return "standard input"
	}
	return filepath.Base(file)
}

func (a *app) importFile(ctx context.Context, content *io.SectionReader, flags datafile.Flags, opts dump.Options, skip bool) error {
	file, err := datafile.Open(opts.Source, content, flags, a.Input)
	if err != nil {
		return err
	}
	if flags.Create {
		opts.Entity = "" // that names one which exists
	}
	result, err := a.runImport(ctx, file, opts, skip)
	if err != nil {
		return err
	}
	if !a.JSON {
		if err := file.PrintChoices(terminal.Guard(os.Stdout)); err != nil {
			return err
		}
	}
	report := struct {
		dump.Result
		Created *infer.Report `json:"created,omitempty"`
		Remarks []string      `json:"remarks,omitempty"`
	}{result, file.Created, file.Remarks}
	return cmdenv.Report(&a.Env, report, "%s", resultText(result))
}

// runImport opens the store, and imports from a source with a display of progress.
func (a *app) runImport(ctx context.Context, source dump.Source, opts dump.Options, skip bool) (dump.Result, error) {
	// An import keeps little and discards much, so collections would take a sixth of its time.
	debug.SetGCPercent(300)
	var result dump.Result
	err := cmdenv.WithProgress("opening", func(p *terminal.Progress) error {
		opts.Progress = func(stage string, n int) { p.Add("records "+stage+":", n) }
		if skip {
			opts.Skip = func(err error) { p.Aside(func() { cmdenv.PrintError(fmt.Errorf("skipped %w", err)) }) }
		}
		if a.IsProgram() {
			return a.WithProgram(func(client *adminclient.Client) (err error) {
				result, err = client.Import(ctx, a.Keys, source, opts)
				return err
			})
		}
		return a.withImportStore(ctx, opts.Entity != "", func(store stores.Store) error {
			return a.UseCatalog(ctx, store, func(db *core.DB, _ untyped.Catalog) (err error) {
				result, err = dump.ImportFrom(ctx, db, source, opts)
				return err
			})
		})
	})
	return result, err
}

func resultText(result dump.Result) string {
	text := "imported " + cmdenv.Counted(result.Imported, "record")
	if result.Earlier > 0 {
		text += fmt.Sprint(", of which an interrupted run had written ", result.Earlier)
	}
	if result.Skipped > 0 {
		text += fmt.Sprint(", and skipped ", result.Skipped)
	}
	return text
}

// withImportStore creates a missing store unless it must exist, to have the entity.
func (a *app) withImportStore(ctx context.Context, mustExist bool, use func(stores.Store) error) error {
	if mustExist {
		return a.WithExisting(ctx, cmdenv.Writing, use)
	}
	url, err := a.URL()
	if err != nil {
		return err
	}
	return cmdenv.WithDestination(ctx, url, use)
}
