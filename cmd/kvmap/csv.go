package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/cli/lines"
	"github.com/kvmap/kvmap/internal/cli/rollup"
	"github.com/kvmap/kvmap/internal/cli/spreadsheet"
	"github.com/kvmap/kvmap/internal/cli/terminal"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/query"
)

const csvHelp = `--csv prints a header and a line for each row. Nil is an empty cell, and "" is two
quotes. Text that a spreadsheet would take for a formula, a number or a date gets an
apostrophe before it, which import takes off again. For another program, add
--verbatim, which leaves out the apostrophes and the byte-order mark.`

// csvFlags is the settings of the commands that can print CSV.
type csvFlags struct{ csv, verbatim bool }

func (c *csvFlags) addTo(a *app, cmd *cobra.Command) {
	cmd.Flags().BoolVar(&c.csv, "csv", false, "print CSV, in which text stays text in a spreadsheet")
	cmd.Flags().BoolVar(&c.verbatim, "verbatim", false, "with --csv, print text as it is: for a program, and not safe in a spreadsheet")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if c.csv && a.JSON {
			return errs.New(errs.ErrInvalid, "give --csv or --json, not both")
		}
		if c.verbatim && !c.csv {
			return errs.New(errs.ErrInvalid, "--verbatim goes with --csv")
		}
		return nil
	}
}

// csvPrinter prints documents of one type, which are an entity's records or made from them.
type csvPrinter struct {
	csvFlags
	entity *untyped.Entity
	// out is nil until the header is printed. That waits for the first read, which may fail.
	out *lines.Writer
}

func (p *csvPrinter) print(t *shape.Type, documents []untyped.Document) error {
	if p.out == nil {
		if err := p.begin(t); err != nil {
			return err
		}
	}
	for _, d := range documents {
		if err := p.out.Add(d); err != nil {
			return err
		}
	}
	return nil
}

func (p *csvPrinter) begin(t *shape.Type) error {
	format := spreadsheet.NewFormat(t)
	format.Verbatim = p.verbatim
	var header []byte
	if !p.verbatim && !terminal.Is(os.Stdout) {
		header = []byte(spreadsheet.ByteOrderMark)
	}
	stdout := terminal.Guard(os.Stdout)
	p.out = lines.NewWriter(stdout, func(dst []byte, d untyped.Document) ([]byte, error) {
		line, err := format.Append(dst, d.Value)
		if err != nil && d.Key != nil {
			return nil, p.entity.Fail(d.Key, err)
		}
		return line, err
	})
	_, err := stdout.Write(format.AppendHeader(header))
	return err
}

// end prints what is left, after a read that has ended with err.
func (p *csvPrinter) end(err error) error {
	if p.out == nil {
		return err
	}
	if flushErr := p.out.Flush(); flushErr != nil {
		return flushErr
	}
	return err
}

// printRecords prints the chunks that read visits, with their related records.
func (c csvFlags) printRecords(ctx context.Context, all untyped.Catalog, e *untyped.Entity, joins []string,
	read func(visit func([]untyped.Document) error) error,
) error {
	view, err := browse.NewView(all, e, joins)
	if err != nil {
		return err
	}
	p := csvPrinter{csvFlags: c, entity: e}
	return p.end(read(func(chunk []untyped.Document) error {
		joined, err := view.Complete(ctx, chunk)
		if err != nil {
			return err
		}
		return p.print(view.Type, withoutKeys(joined))
	}))
}

// printStored prints the fields that t has of a query's results, straight from their documents.
func (c csvFlags) printStored(ctx context.Context, e *untyped.Entity, spec query.Spec, t *shape.Type) error {
	p := csvPrinter{csvFlags: c, entity: e}
	takesAll := len(spec.Conds)+len(spec.Order) == 0 && !spec.Limited && spec.Offset == 0
	if !takesAll {
		return p.end(e.Select(ctx, spec, func(chunk []untyped.Document) error { return p.print(t, chunk) }))
	}
	if err := e.Each(ctx, func(d untyped.Document) error { return p.print(t, []untyped.Document{d}) }); err != nil {
		return p.end(err)
	}
	return p.end(p.print(t, nil)) // the header, if there are no records
}

// ownFields returns a struct of the named fields, or nil if one is not a field of t itself.
func ownFields(t *shape.Type, names []string) *shape.Type {
	chosen := &shape.Type{Kind: shape.Struct}
	for _, name := range names {
		f := t.Field(name)
		if f == nil {
			return nil
		}
		chosen.Fields = append(chosen.Fields, f)
	}
	return chosen
}

func (c csvFlags) printRows(ctx context.Context, q *rollup.Query) error {
	p := csvPrinter{csvFlags: c}
	return p.end(q.Run(ctx, func(row *shape.Type, rows [][]byte) error { return p.print(row, withoutKeys(rows)) }))
}

func withoutKeys(values [][]byte) []untyped.Document {
	documents := make([]untyped.Document, len(values))
	for i, value := range values {
		documents[i].Value = value
	}
	return documents
}
