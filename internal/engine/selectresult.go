package engine

import (
	"cmp"
	"reflect"

	"github.com/kvmap/kvmap/internal/engine/related"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/plan"
	"github.com/kvmap/kvmap/internal/gotype/tag"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/query/report"
)

// result is the struct that a Select fills, with a column for each of its fields.
type result struct {
	from    *related.Entity
	columns []report.Column
	fields  []resultField
	decoder plan.Decoder
}

type resultField struct {
	node   *plan.Node
	offset uintptr
}

// resultFuncs has the function of each tag. Any other field is a report.Value.
var resultFuncs = map[string]report.Func{
	"count": report.Count, "sum": report.Sum, "avg": report.Avg, "min": report.Min, "max": report.Max,
}

func newResult(t reflect.Type, from *related.Entity) (*result, error) {
	if t.Kind() != reflect.Struct {
		return nil, errs.New(errs.ErrInvalid, "Select fills structs, and %s is not one", t)
	}
	r := &result{from: from}
	if err := r.addFields(t, 0); err != nil {
		return nil, err
	}
	return r, nil
}

// addFields adds those of a struct that lies at an offset in the result.
func (r *result) addFields(t reflect.Type, offset uintptr) error {
	for sf := range t.Fields() {
		if err := r.addField(sf, offset+sf.Offset); err != nil {
			return report.ColumnError(sf.Name, err)
		}
	}
	return nil
}

func (r *result) addField(sf reflect.StructField, offset uintptr) error {
	text, err := tag.Of(sf.Tag)
	if err != nil {
		return err
	}
	parsed, err := tag.ParseResult(text)
	if err != nil || parsed.Option == "-" {
		return err
	}
	untagged := parsed.Option == ""
	switch {
	case untagged && sf.Anonymous && sf.Type.Kind() == reflect.Struct && !r.entityHas(sf.Name):
		return r.addFields(sf.Type, offset)
	case untagged && !sf.IsExported():
		return nil
	case !sf.IsExported():
		return errs.New(errs.ErrInvalid, "an unexported field is not filled, so it cannot have a kv tag")
	}
	column := report.Column{Name: sf.Name, Func: resultFuncs[parsed.Option]}
	if column.Func != report.Count {
		column.Path = cmp.Or(parsed.Path, sf.Name)
	}
	node, err := r.compile(sf.Type, column)
	if err != nil {
		return err
	}
	column.Type = node.Shape
	r.columns = append(r.columns, column)
	r.fields = append(r.fields, resultField{node: node, offset: offset})
	return nil
}

func (r *result) entityHas(field string) bool {
	_, err := r.from.Resolve(field)
	return err == nil
}

// compile returns the plan for a column's Go type, in the form that its field is stored in.
func (r *result) compile(t reflect.Type, column report.Column) (*plan.Node, error) {
	options := plan.Options{Conversions: r.from.Schema.Model.Source.Conversions}
	if column.Func == report.Count {
		return plan.Compile(t, options)
	}
	path, err := r.from.Resolve(column.Path)
	if err != nil {
		return nil, err
	}
	if path.Field.Declared().HasOldForms() {
		options.Stored = path.Field.Type
		if t.Kind() == reflect.Pointer {
			options.Stored = &shape.Type{Kind: shape.Pointer, Elem: options.Stored}
		}
	}
	return plan.Compile(t, options)
}

// fill decodes the value of each column into the zero struct at p.
func (r *result) fill(p mem.Pointer, values [][]byte) error {
	for i, f := range r.fields {
		if err := r.decoder.Decode(f.node, mem.Add(p, f.offset), values[i]); err != nil {
			return report.ColumnError(r.columns[i].Name, err)
		}
	}
	return nil
}
