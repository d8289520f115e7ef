package main

import (
	"context"
	"errors"
	"os"

	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/cli/terminal"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
)

// layout is how a table shows records.
type layout int

const (
	linePerRecord layout = iota
	linePerField
)

// widestCell is the most characters of a cell that a terminal shows, with linePerRecord.
const widestCell = 40

// printer prints the records of a view, as JSON or as a table. The caller flushes the table.
type printer struct {
	view   *browse.View
	fields []string
	json   bool
	layout layout
	table  *terminal.Table
	// begun says that the table has a record.
	begun bool
}

func (a *app) newPrinter(all untyped.Catalog, e *untyped.Entity, joins []string, l layout) (*printer, error) {
	view, err := browse.NewView(all, e, joins)
	if err != nil {
		return nil, err
	}
	p := &printer{view: view, fields: browse.Fields(view.Type), json: a.json, layout: l, table: terminal.NewTable(os.Stdout)}
	if l == linePerRecord && terminal.Is(os.Stdout) {
		p.table.Widest = widestCell
	}
	return p, nil
}

func (p *printer) print(ctx context.Context, records []untyped.Document) error {
	documents, err := p.view.Complete(ctx, records)
	if err != nil {
		return err
	}
	if p.json {
		return p.printJSON(documents)
	}
	for _, document := range documents {
		if err := p.addToTable(document); err != nil {
			return err
		}
	}
	return nil
}

func (p *printer) printJSON(documents [][]byte) (err error) {
	var lines []byte
	for _, document := range documents {
		lines, err = jsondoc.Append(lines, p.view.Type, document)
		if err != nil {
			return err
		}
		lines = append(lines, '\n')
	}
	_, err = terminal.Guard(os.Stdout).Write(lines)
	return err
}

func (p *printer) addToTable(document []byte) error {
	cells, err := p.view.RecordCells(document, p.fields)
	if err != nil {
		return err
	}
	for _, row := range p.rowsFor(cells) {
		if err := p.table.Row(row...); err != nil {
			return err
		}
	}
	p.begun = true
	return nil
}

// rowsFor returns the rows for the next record, with any header or empty row before it.
func (p *printer) rowsFor(cells []string) [][]string {
	var rows [][]string
	if p.layout == linePerRecord {
		if !p.begun {
			rows = append(rows, p.fields)
		}
		return append(rows, cells)
	}
	if p.begun {
		rows = append(rows, nil)
	}
	for i, cell := range cells {
		rows = append(rows, []string{p.fields[i], cell})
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
