package datafile

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/kvmap/kvmap/internal/cli/dump"
	"github.com/kvmap/kvmap/internal/cli/infer"
	"github.com/kvmap/kvmap/internal/cli/spelling"
	"github.com/kvmap/kvmap/internal/cli/spreadsheet"
	"github.com/kvmap/kvmap/internal/cli/table"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// readTable goes through a table twice: to see how its columns are written, and to convert them.
func (f *File) readTable(ctx context.Context, sink *dump.Sink) error {
	t, err := f.openTable()
	if err != nil {
		return err
	}
	opts := f.Infer
	// Where commas are not the delimiter, that is often because they are the decimal mark.
	opts.Style.PreferPoint = t.Delimiter() == ','
	survey := infer.NewSurvey(opts)
	defer survey.Close()
	encoder := &rowEncoder{allQuoted: t.AllQuoted}
	if f.Create {
		err = f.bindNew(ctx, sink, t, survey, encoder)
	} else {
		err = f.bindExisting(ctx, sink, t, survey, encoder)
	}
	if err != nil {
		return err
	}
	if err := f.convertTable(ctx, sink, t, encoder); err != nil {
		return err
	}
	if t.EmptyRows > 0 {
		f.remarkf("empty rows were left out: %d", t.EmptyRows)
	}
	return nil
}

func (f *File) convertTable(ctx context.Context, sink *dump.Sink, t *table.Table, encoder *rowEncoder) error {
	convert := func(rows []table.Row, c *converted) {
		c.reset(&f.input)
		own := *encoder
		own.input = c.input
		for _, row := range rows {
			extended, err := own.append(c.documents, row)
			c.note(row.Line, extended, err)
		}
	}
	return table.Convert(ctx, t, convert, func(c *converted) error { return f.addAll(sink, c) })
}

func (f *File) openTable() (*table.Table, error) {
	opts := f.Table
	opts.AnyNames = f.Create
	opts.Usual = ','
	if f.Format == formatTSV {
		opts.Usual = '\t'
	}
	t, err := table.Open(f.text, opts)
	if err != nil {
		return nil, err
	}
	for i, name := range t.Header {
		text, _ := spreadsheet.Unmark([]byte(name))
		t.Header[i] = string(text)
	}
	if t.Titles > 0 {
		f.remarkf("the header is on line %d, and what is above it was left out", t.HeaderLine)
	}
	if t.HeaderAssumed {
		f.remarkf("line %d was taken for the header, so it is no record: if it is one, give --no-header, and if it is a title, --header-line",
			t.HeaderLine)
	}
	return t, nil
}

// bindNew creates the entity for a table.
func (f *File) bindNew(ctx context.Context, sink *dump.Sink, t *table.Table, survey *infer.Survey, e *rowEncoder) error {
	if err := surveyTable(ctx, sink, t, survey.Columns(t.Header)); err != nil {
		return err
	}
	plan, err := f.create(ctx, sink, survey)
	if err != nil {
		return err
	}
	for column, field := range plan.Columns {
		if field == nil {
			continue
		}
		path := []*shape.Field{field}
		if plan.Entity.Type.Field(field.Name) != field {
			path = []*shape.Field{plan.Entity.Type.Field(plan.Entity.Key), field}
		}
		e.root.bind(path, column).style = cmp.Or(plan.Styles[field.Type.Target()], &f.Infer.Style)
	}
	e.root.sortAs(plan.Entity.Type)
	return nil
}

// bindExisting finds the field of each column.
func (f *File) bindExisting(ctx context.Context, sink *dump.Sink, t *table.Table, survey *infer.Survey, e *rowEncoder) error {
	entity, err := sink.Begin(f.Infer.Entity)
	if err != nil {
		return err
	}
	paths, err := f.matchHeader(t, entity)
	if err != nil {
		return fmt.Errorf("line %d: %w", max(t.HeaderLine, 1), err)
	}
	columns := survey.Columns(t.Header)
	bindings := make([]*binding, len(paths))
	for i, path := range paths {
		kind := shape.String
		if path != nil {
			bindings[i] = e.root.bind(path, i)
			bindings[i].optional = len(path) == 1 && isAssigned(entity, path[0].Name)
			kind = path[len(path)-1].Type.Target().Kind
		} else if !f.input.IgnoreUnknown {
			e.unnamed = append(e.unnamed, i)
		}
		columns[i].Declare(kind)
		if !spelling.IsNumber(kind) && !spelling.IsMoment(kind) {
			columns[i] = nil
		}
	}
	e.root.sortAs(entity.Type)
	e.escapes = true
	if slices.ContainsFunc(columns, func(c *infer.Column) bool { return c != nil }) {
		if err := surveyTable(ctx, sink, t, columns); err != nil {
			return err
		}
	}
	styles, err := survey.Styles()
	if err != nil {
		return err
	}
	for i, b := range bindings {
		if b != nil {
			b.style = styles[i]
		}
	}
	return nil
}

// surveyTable notes the cells of each column that is not nil.
func surveyTable(ctx context.Context, sink *dump.Sink, t *table.Table, columns []*infer.Column) error {
	return t.Each(ctx, func(rows []table.Row) error {
		for _, row := range rows {
			if row.Err != nil { // converting it reports that
				continue
			}
			for i, cell := range row.Cells {
				if columns[i] != nil {
					surveyCell(columns[i], row.Line, cell, t.AllQuoted)
				}
			}
		}
		sink.Progress("surveyed", len(rows))
		return nil
	})
}

func surveyCell(column *infer.Column, line int, cell table.Cell, allQuoted bool) {
	if isMissing(cell, allQuoted) {
		column.Missing(line)
		return
	}
	if text, marked := spreadsheet.Unmark(cell.Text); marked {
		column.Text(line, text)
		return
	}
	column.Value(line, cell.Text)
}

// isMissing tells a cell with nothing in it from "", where the file does.
func isMissing(cell table.Cell, allQuoted bool) bool {
	return len(cell.Text) == 0 && (!cell.Quoted || allQuoted)
}
