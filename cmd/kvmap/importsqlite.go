package main

import (
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kvmap/kvmap/internal/cli/cmdenv"
	"github.com/kvmap/kvmap/internal/cli/dump"
	"github.com/kvmap/kvmap/internal/cli/fileurl"
	"github.com/kvmap/kvmap/internal/cli/sqlitefile"
	"github.com/kvmap/kvmap/internal/errs"
)

func addSQLiteFlags(cmd *cobra.Command) {
	cmd.Flags().StringSlice("table", nil, "of an SQLite database: import only this `TABLE` or view. It may repeat.")
	cmd.Flags().StringSlice("skip-table", nil, "of an SQLite database: leave this `TABLE` out. It may repeat.")
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		picks := cmd.Flags().Changed("table") || cmd.Flags().Changed("skip-table")
		if !picks || len(args) == 0 || sqlitefile.Is(args[0]) {
			return nil
		}
		if _, err := os.Stat(args[0]); err != nil && args[0] != "-" {
			return err
		}
		return errs.New(errs.ErrInvalid, "--table and --skip-table need the path of an SQLite database, and %s is none", sourceName(args[0]))
	}
}

func (a *app) importSQLite(cmd *cobra.Command, path string, opts dump.Options, skip bool) error {
	tables, tablesErr := cmd.Flags().GetStringSlice("table")
	skipped, skippedErr := cmd.Flags().GetStringSlice("skip-table")
	if err := errors.Join(tablesErr, skippedErr, checkSQLiteFlags(cmd, path)); err != nil {
		return err
	}
	if a.isStoreFile(path) {
		return errs.New(errs.ErrInvalid, "%s is both the input and the store: give --store a new file", path)
	}
	source := &sqlitefile.Source{Path: path, Tables: tables, SkipTables: skipped, Zone: a.Input.Zone}
	result, err := a.runImport(cmd.Context(), source, opts, skip)
	if err != nil {
		return err
	}
	report := source.Report()
	if !a.JSON {
		if err := report.Print(os.Stdout); err != nil {
			return err
		}
	}
	whole := struct {
		dump.Result
		sqlitefile.Report
	}{result, report}
	return cmdenv.Report(&a.Env, whole, "%s", resultText(result))
}

func checkSQLiteFlags(cmd *cobra.Command, path string) (err error) {
	if create, _ := cmd.Flags().GetBool("create"); !create { // it fails only for a flag that is missing
		return errs.New(errs.ErrInvalid, "%s is an SQLite database: add --create to make an entity of each table, "+
			"or use kvmap copy if it is a kvmap store", path)
	}
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && !slices.Contains([]string{"create", "table", "skip-table", "skip-bad"}, flag.Name) {
			err = errs.New(errs.ErrInvalid, "--%s does not apply to an SQLite database, whose schema decides the entities: "+
				"--table picks among its tables", flag.Name)
		}
	})
	return err
}

func (a *app) isStoreFile(path string) bool {
	url, _ := a.URL() // the import reports a missing one
	store, _ := fileurl.Parse(url)
	storeInfo, storeErr := os.Stat(store.Path)
	info, err := os.Stat(path)
	return storeErr == nil && err == nil && os.SameFile(storeInfo, info)
}
