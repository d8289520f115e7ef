package main

import (
	"context"
	"errors"
	"os"

	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/cli/terminal"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// layout is how a table shows records.
type layout int

const (
	linePerRecord layout = iota
	linePerField
)

// widestCell is the most characters of a cell that a terminal shows, with linePerRecord.
const widestCell = 40

// rowPrinter prints documents of one type, as JSON or as a table. The caller flushes the table.
type rowPrinter struct {
	json   bool
	layout layout
	table  *terminal.Table
	// begun says that the table has a record.
	begun bool
}

func (a *app) newRowPrinter(l layout) *rowPrinter {
	p := &rowPrinter{json: a.JSON, layout: l, table: terminal.NewTable(os.Stdout)}
	if l == linePerRecord && terminal.Is(os.Stdout) {
		p.table.Widest = widestCell
	}
	return p
}

// printer prints the records of a view.
type printer struct {
	*rowPrinter
	view *browse.View
}

func (a *app) newPrinter(all untyped.Catalog, e *untyped.Entity, joins []string, l layout) (*printer, error) {
	view, err := browse.NewView(all, e, joins)
	if err != nil {
		return nil, err
	}
	return &printer{rowPrinter: a.newRowPrinter(l), view: view}, nil
}

func (p *printer) print(ctx context.Context, records []untyped.Document) error {
	documents, err := p.view.Complete(ctx, records)
	if err != nil {
		return err
	}
	return p.printRows(p.view.Type, p.view.Expires(), documents)
}

// printRows prints documents of type t, in which the field named expires, if any, is an expiry.
func (p *rowPrinter) printRows(t *shape.Type, expires string, documents [][]byte) error {
	if p.json {
		return printDocuments(t, documents)
	}
	fields := browse.Fields(t)
	for _, document := range documents {
		cells, err := browse.RecordCells(t, document, fields, expires)
		if err != nil {
			return err
		}
		if err := p.addToTable(fields, cells); err != nil {
			return err
		}
	}
	return nil
}

func printDocuments(t *shape.Type, documents [][]byte) (err error) {
	var lines []byte
	for _, document := range documents {
		lines, err = jsondoc.Append(lines, t, document)
		if err != nil {
			return err
		}
		lines = append(lines, '\n')
	}
	_, err = terminal.Guard(os.Stdout).Write(lines)
	return err
}

func (p *rowPrinter) addToTable(fields, cells []string) error {
	for _, row := range p.rowsFor(fields, cells) {
		if err := p.table.Row(row...); err != nil {
			return err
		}
	}
	p.begun = true
	return nil
}

// rowsFor returns the rows for the next record, with any header or empty row before it.
func (p *rowPrinter) rowsFor(fields, cells []string) [][]string {
	var rows [][]string
	if p.layout == linePerRecord {
		if !p.begun {
			rows = append(rows, fields)
		}
		return append(rows, cells)
	}
	if p.begun {
		rows = append(rows, nil)
	}
	for i, cell := range cells {
		rows = append(rows, []string{fields[i], cell})
	}
	return rows
}

// show prints a few records, each field on a line.
func (a *app) show(ctx context.Context, all untyped.Catalog, e *untyped.Entity, joins []string, records ...untyped.Document) error {
	p, err := a.newPrinter(all, e, joins, linePerField)
	if err != nil {
		return err
	}
	return errors.Join(p.print(ctx, records), p.table.Flush())
}
