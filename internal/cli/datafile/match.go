package datafile

import (
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/cli/infer"
	"github.com/kvmap/kvmap/internal/cli/table"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// matchHeader returns the fields that lead to each column's, or nil for a column that has none.
func (f *File) matchHeader(t *table.Table, entity *catalog.Entity) ([][]*shape.Field, error) {
	paths := make([][]*shape.Field, len(t.Header))
	createdNames := infer.FieldNames(t.Header)
	for i, header := range t.Header {
		paths[i] = findColumn(entity, header)
		// The name that --create gives a column tells repeated and empty headers apart.
		if field := entity.Type.Field(createdNames[i]); field != nil {
			paths[i] = []*shape.Field{field}
		}
		if paths[i] == nil && header != "" && !f.input.IgnoreUnknown {
			return nil, errs.InField(header, invalid("there is no such field%s: correct the header, or give --ignore-unknown",
				shape.Suggest(header, fieldNames(entity.Type))))
		}
		if j := slices.IndexFunc(paths[:i], func(other []*shape.Field) bool { return overlap(other, paths[i]) }); j >= 0 {
			return nil, invalid("the columns %q and %q are for the same field", t.Header[j], header)
		}
	}
	if !slices.ContainsFunc(paths, func(path []*shape.Field) bool { return path != nil }) {
		return nil, invalid("the entity has none of the table's columns: it needs a header that names its fields")
	}
	return paths, nil
}

func overlap(a, b []*shape.Field) bool {
	n := min(len(a), len(b))
	return n > 0 && slices.Equal(a[:n], b[:n])
}

func fieldNames(t *shape.Type) (names []string) {
	for _, f := range t.Fields {
		names = append(names, f.Name)
	}
	return names
}

// findColumn also looks among the parts of a composite key.
func findColumn(entity *catalog.Entity, header string) []*shape.Field {
	if path := findPath(entity.Type, header); path != nil {
		return path
	}
	if field := findField(entity.Type, header); field != nil {
		return []*shape.Field{field}
	}
	return findPath(entity.Type, entity.Key+"."+header)
}

// findPath follows names with dots between them through structs.
func findPath(t *shape.Type, dotted string) (path []*shape.Field) {
	for name := range strings.SplitSeq(dotted, ".") {
		field := findField(t.Target(), name)
		if field == nil {
			return nil
		}
		path = append(path, field)
		t = field.Type
	}
	return path
}

// findField returns the one field that a name can stand for, or nil.
func findField(t *shape.Type, name string) *shape.Field {
	name = infer.FieldName(name)
	if field := t.Field(name); field != nil {
		return field
	}
	alike := slices.DeleteFunc(slices.Clone(t.Fields), func(f *shape.Field) bool { return jsondoc.Fold(f.Name) != jsondoc.Fold(name) })
	if len(alike) != 1 || name == "" {
		return nil
	}
	return alike[0]
}

// isAssigned reports whether a record needs no value for a field, since writers set it.
func isAssigned(e *catalog.Entity, field string) bool {
	return e.Auto && field == e.Key || slices.Contains([]string{e.Version, e.Created, e.Updated}, field)
}
