// Package report computes projections and aggregates of a query's results. It works on
// documents, and so needs no Go types.
//
// Of each record it copies only the values that its columns read, as the cells of a row
// (rows.go). A batch of rows then has its joins resolved (join.go), and is either
// returned or added to the groups (groups.go).
package report

import (
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// Func is what a column computes.
type Func uint8

// The functions. Beside any of the others, a Value is one that the records are grouped by.
const (
	Value Func = iota
	Count
	Sum
	Avg
	Min
	Max
)

func (f Func) String() string { return [...]string{"value", "count", "sum", "avg", "min", "max"}[f] }

// Column is a column as the caller wrote it.
type Column struct {
	// Name is what errors and the row's type call it.
	Name string
	Func Func
	// Path names the field that it reads. A Count has none.
	Path string
	// Type is what its values are to be. If it is nil, one is chosen that suits them.
	Type *shape.Type
	// Round, if set on a column that records are grouped by, appends the value of the same
	// type that stands for a value's group. It must be safe for concurrent use.
	Round func(dst, value []byte) []byte
	// MaxGroups, unless 0, makes more groups than that ErrTooLarge.
	MaxGroups int
}

// Field is what the path of a column leads to.
type Field struct {
	// Joins lead from a record to the one that has the value.
	Joins []Join
	// Path finds the value in that record.
	Path *doc.Path
}

// Report is a list of columns, bound to an entity's fields.
type Report struct {
	columns []column
	// input says which values are read of each record.
	input *input
	// groupBy and aggregates are the columns of a grouped report, but for its counts.
	groupBy, aggregates []*column
	grouped             bool
}

// column is a Column that is bound, and has a Type.
type column struct {
	Column
	Field
	// cell is the place of its value in a row whose joins are resolved.
	cell int
	// zero takes the place of nil, if Type cannot hold that.
	zero []byte
}

// New binds columns to the fields that resolve finds for them. Its errors name the column.
func New(columns []Column, resolve func(Column) (Field, error)) (*Report, error) {
	if len(columns) == 0 {
		return nil, invalid("there is nothing to select: give at least one field")
	}
	r := &Report{columns: make([]column, len(columns)), input: new(input)}
	r.grouped = slices.ContainsFunc(columns, func(c Column) bool { return c.Func != Value })
	for i, c := range columns {
		if c.Name == "" || slices.ContainsFunc(columns[:i], func(other Column) bool { return other.Name == c.Name }) {
			return nil, invalid("column %q: each column needs a name of its own", c.Name)
		}
		r.columns[i].Column = c
		if err := r.bind(&r.columns[i], resolve); err != nil {
			return nil, ColumnError(c.Name, err)
		}
	}
	for i := range r.columns {
		if c := &r.columns[i]; c.Func != Count {
			c.cell = r.input.cellOf(c.Field)
		}
	}
	return r, nil
}

func (r *Report) bind(c *column, resolve func(Column) (Field, error)) (err error) {
	if c.Func == Count {
		return c.bindCount()
	}
	c.Field, err = resolve(c.Column)
	if err != nil {
		return err
	}
	if err := c.checkSource(r.grouped); err != nil {
		return err
	}
	if c.Type == nil {
		c.Type = c.naturalType()
	}
	if err := c.checkResult(); err != nil {
		return err
	}
	if !c.Type.Nullable() {
		c.zero = doc.Zero(c.source())
	}
	r.input.add(c.Field)
	if c.Func == Value {
		r.groupBy = append(r.groupBy, c)
	} else {
		r.aggregates = append(r.aggregates, c)
	}
	return nil
}

// source returns the type of the values that the column reads.
func (c *column) source() *shape.Type { return c.Field.Path.Type }

// RowType returns a struct with a field for each column.
func (r *Report) RowType() *shape.Type {
	row := &shape.Type{Kind: shape.Struct}
	for _, c := range r.columns {
		row.Fields = append(row.Fields, &shape.Field{Name: c.Name, GoName: c.Name, Type: c.Type})
	}
	return row
}

// ColumnError places an error in a column. A field that it already names, which is the
// one that the column reads, becomes part of its text.
func ColumnError(name string, err error) error {
	e, placed := err.(*errs.Error) //nolint:errorlint // an Error deeper in the chain is about something else
	if placed && e.Entity == "" && e.Field == name {
		return err
	}
	return &errs.Error{Field: name, Err: err}
}

func invalid(format string, args ...any) error { return errs.New(errs.ErrInvalid, format, args...) }
