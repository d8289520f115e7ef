package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/cli/terminal"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/stores"
)

func printJSON[T any](value T) error {
	encoder := json.NewEncoder(terminal.Guard(os.Stdout))
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// report prints a command's result as a sentence, or with --json as the value.
func report[T any](a *app, value T, format string, args ...any) error {
	if a.json {
		return printJSON(value)
	}
	_, err := fmt.Fprintf(terminal.Guard(os.Stdout), format+"\n", args...)
	return err
}

// list prints items as a table, or with --json one on each line.
func list[T any](a *app, items []T, header []string, row func(T) []string) (err error) {
	table := terminal.NewTable(os.Stdout)
	if !a.json {
		err = table.Row(header...)
	}
	for i := 0; err == nil && i < len(items); i++ {
		if a.json {
			err = printJSON(items[i])
		} else {
			err = table.Row(row(items[i])...)
		}
	}
	return errors.Join(err, table.Flush())
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// printer prints the records of a view.
type printer struct {
	view   *browse.View
	fields []string
	table  *terminal.Table
	json   bool
	// upright gives each field a line, and otherwise each record has one.
	upright, begun bool
}

func (a *app) newPrinter(all untyped.Catalog, u *untyped.Entity, joins []string, upright bool) (*printer, error) {
	view, err := browse.NewView(all, u, joins)
	if err != nil {
		return nil, err
	}
	p := &printer{view: view, fields: browse.Fields(view.Type), table: terminal.NewTable(os.Stdout), json: a.json, upright: upright}
	if !upright && terminal.Is(os.Stdout) {
		p.table.Widest = 40
	}
	return p, nil
}

func (p *printer) print(ctx context.Context, records []untyped.Document) error {
	documents, err := p.view.Complete(ctx, records)
	var lines []byte
	for i := 0; err == nil && i < len(documents); i++ {
		if p.json {
			lines, err = jsondoc.Append(lines, p.view.Type, documents[i])
			lines = append(lines, '\n')
		} else {
			err = p.tabulate(documents[i])
		}
	}
	if err == nil && p.json {
		_, err = terminal.Guard(os.Stdout).Write(lines)
	}
	return err
}

func (p *printer) tabulate(document []byte) error {
	cells, err := p.view.RecordCells(document, p.fields)
	var rows [][]string
	switch {
	case !p.upright && !p.begun:
		rows = [][]string{p.fields, cells}
	case !p.upright:
		rows = [][]string{cells}
	case p.begun:
		rows = [][]string{nil}
	}
	for i := 0; p.upright && i < len(cells); i++ {
		rows = append(rows, []string{p.fields[i], cells[i]})
	}
	for i := 0; err == nil && i < len(rows); i++ {
		err = p.table.Row(rows[i]...)
	}
	p.begun = true
	return err
}

// show prints a few records, each field on a line.
func (a *app) show(ctx context.Context, all untyped.Catalog, u *untyped.Entity, joins []string, records ...untyped.Document) error {
	p, err := a.newPrinter(all, u, joins, true)
	if err != nil {
		return err
	}
	return errors.Join(p.print(ctx, records), p.table.Flush())
}

// withProgress shows the progress of work, if standard error is a terminal.
func withProgress(stage string, work func(*terminal.Progress) error) error {
	to := io.Discard
	if terminal.Is(os.Stderr) {
		to = os.Stderr
	}
	p := terminal.StartProgress(to, stage)
	defer p.Stop()
	return work(p)
}

// watched is a store that counts, as progress, the entries that are scanned.
type watched struct {
	stores.Store
	progress *terminal.Progress
}

func (w watched) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	n := 0
	defer func() { w.progress.Add("entries read:", n) }()
	return w.Store.Scan(ctx, ranges, func(i int, e stores.Entry) (bool, error) {
		n++
		return visit(i, e)
	})
}

// withWatched runs long work that goes over the store's entries.
func (a *app) withWatched(ctx context.Context, opts stores.Options, work func(*core.DB, untyped.Catalog) error) error {
	return withProgress("opening", func(p *terminal.Progress) error {
		return a.withExisting(ctx, opts, func(store stores.Store) error { return useCatalog(ctx, watched{store, p}, work) })
	})
}

// remarks is where to print what is no result: beside a table, but never among JSON.
func (a *app) remarks() io.Writer {
	if a.json {
		return os.Stderr
	}
	return os.Stdout
}
