package main

import (
	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/cli/datafile"
)

// addFileFlags adds the flags that settle what is ambiguous in CSV or JSON.
func addFileFlags(cmd *cobra.Command, f *datafile.Flags) {
	flags := cmd.Flags()
	flags.StringSliceVar(&f.Schema.Key, "key", nil, "with --create: the `COLUMN` that is the key, or several with commas")
	flags.BoolVar(&f.Schema.AutoKey, "auto-key", false, "with --create: add a key that numbers the records")
	flags.StringArrayVar(&f.Schema.Types, "type", nil,
		"with --create: `COLUMN=TYPE`, of string, int, decimal, float, bigint, bool, date, datetime, time, timeofday or json")
	flags.StringArrayVar(&f.Schema.Indexes, "index", nil, "with --create: index a `COLUMN`, or several as in city+age")
	flags.StringArrayVar(&f.Schema.Uniques, "unique", nil, "with --create: as --index, for a `COLUMN` whose values must differ")

	flags.StringVar(&f.Format, "format", "", "the `FORMAT`: csv, tsv, json or jsonl (default: by the file's name or content)")
	flags.StringVar(&f.Values.Encoding, "encoding", "", "the `ENCODING` of a file that is not Unicode, such as windows-1252")
	flags.StringVar(&f.Values.Decimal, "decimal", "", "the decimal `MARK`: point or comma")
	flags.StringVar(&f.Values.DateOrder, "date-order", "", "the `ORDER` in dates such as 01/02/2024: dmy or mdy")
	flags.BoolVar(&f.Values.DropZeros, "drop-zeros", false, "take 007 for 7, in a field that is a number")
	flags.StringArrayVar(&f.Values.Nulls, "null", nil, "a `TEXT` that stands for a missing value")
	flags.StringVar(&f.Values.Array, "array", "", "the `PATH` of the records in a JSON object, such as data.items, or . for the object")

	flags.StringVar(&f.Table.Delimiter, "delimiter", "", "the `CHARACTER` between cells, or tab")
	flags.IntVar(&f.Table.HeaderLine, "header-line", 0, "the `LINE` of the table's header")
	flags.BoolVar(&f.Table.NoHeader, "no-header", false, "the table has no header: its columns are column1, column2 and so on")
	flags.IntVar(&f.Table.FirstLine, "first-line", 0, "the `LINE` of the table's first record")
	flags.IntVar(&f.Table.LastLine, "last-line", 0, "the `LINE` of the table's last record")
	flags.BoolVar(&f.Table.ShortRows, "short-rows", false, "take the cells that a row lacks for empty")
	flags.BoolVar(&f.Table.NoQuotes, "no-quotes", false, "take the quotes in a table for text")
}
