// Package rollup runs the queries of the command line that print chosen fields, groups
// or totals in place of whole records.
package rollup

import (
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/internal/query/report"
)

// Request has the paths that were given to the flags of the same names.
type Request struct {
	Fields, Group      []string
	Count              bool
	Sum, Avg, Min, Max []string
}

// HasColumns reports whether the request is for more than whole records or their number.
func (r Request) HasColumns() bool {
	return len(r.Fields)+len(r.Group)+len(r.totals()) > 0
}

// totals returns the aggregates of fields.
func (r Request) totals() []report.Column {
	return slices.Concat(
		columnsOf(report.Sum, "sum_", r.Sum),
		columnsOf(report.Avg, "avg_", r.Avg),
		columnsOf(report.Min, "min_", r.Min),
		columnsOf(report.Max, "max_", r.Max),
	)
}

func columnsOf(f report.Func, prefix string, paths []string) []report.Column {
	columns := make([]report.Column, len(paths))
	for i, path := range paths {
		columns[i] = report.Column{Name: prefix + path, Func: f, Path: path}
	}
	return columns
}

// columns returns the columns in the order in which they are printed. Groups with no
// other aggregate are counted.
func (r Request) columns() ([]report.Column, error) {
	totals := r.totals()
	if len(r.Fields) > 0 && (len(r.Group) > 0 || len(totals) > 0 || r.Count) {
		return nil, errs.New(errs.ErrInvalid, "--fields prints a row for each record: name the fields of a group with --group alone")
	}
	columns := columnsOf(report.Value, "", slices.Concat(r.Fields, r.Group))
	if r.Count || len(r.Group) > 0 && len(totals) == 0 {
		columns = append(columns, report.Column{Name: "count", Func: report.Count})
	}
	columns = append(columns, totals...)
	for i, c := range columns {
		if c.Path == "" && c.Func != report.Count {
			return nil, errs.New(errs.ErrInvalid, "a field's name is empty: look for a stray comma")
		}
		if slices.Contains(names(columns[:i]), c.Name) {
			return nil, errs.New(errs.ErrInvalid, "two columns would be named %s", c.Name)
		}
	}
	return columns, nil
}

func names(columns []report.Column) []string {
	all := make([]string, len(columns))
	for i, c := range columns {
		all[i] = c.Name
	}
	return all
}

// Query is a request that is ready to run.
type Query struct {
	// Records selects the records that the rows are made from.
	Records query.Spec

	entity  *untyped.Entity
	columns []report.Column
	// page is nil unless the request has groups.
	page *page
}

// New checks a request, and reads nothing. If it has groups, the order, offset and limit
// of spec apply to those, and otherwise to the records.
func New(e *untyped.Entity, spec query.Spec, r Request) (*Query, error) {
	columns, err := r.columns()
	if err != nil {
		return nil, err
	}
	fields, err := resolve(e, columns)
	if err != nil {
		return nil, errs.InRecord(e.Name, nil, err)
	}
	if len(r.Group) == 0 {
		return &Query{Records: spec, entity: e, columns: columns}, nil
	}
	p, err := newPage(spec, columns, fields)
	if err != nil {
		return nil, err
	}
	return &Query{Records: query.Spec{Conds: spec.Conds}, entity: e, columns: columns, page: p}, nil
}

// Run visits the rows, some at a time. Each is a document of the type row.
func (q *Query) Run(ctx context.Context, visit func(row *shape.Type, rows [][]byte) error) error {
	if !slices.ContainsFunc(q.columns, func(c report.Column) bool { return c.Func != report.Value }) {
		return q.entity.Project(ctx, q.Records, q.columns, visit)
	}
	row, rows, err := q.entity.Report(ctx, q.Records, q.columns)
	if err != nil {
		return err
	}
	if q.page != nil {
		rows, err = q.page.of(row, rows)
		if err != nil {
			return err
		}
	}
	return visit(row, rows)
}
