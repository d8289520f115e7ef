package rollup

import (
	"bytes"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/internal/query/report"
)

// page sorts groups by their columns, and applies an offset and a limit to them.
type page struct {
	spec  query.Spec
	order []sortColumn
}

type sortColumn struct {
	name       string
	descending bool
	// field is set if the column has the values of a field, which then compare as they do there.
	field *doc.Path
}

// resolve returns the field of each column, or nil for a count.
func resolve(e *untyped.Entity, columns []report.Column) ([]*doc.Path, error) {
	fields := make([]*doc.Path, len(columns))
	for i, c := range columns {
		if c.Func == report.Count {
			continue
		}
		path, err := e.Related().Resolve(c.Path)
		if err != nil {
			return nil, err
		}
		fields[i] = path.Field.Path
	}
	return fields, nil
}

func newPage(spec query.Spec, columns []report.Column, fields []*doc.Path) (*page, error) {
	if spec.Offset < 0 || spec.Limit < 0 {
		return nil, errs.New(errs.ErrInvalid, "--offset and --limit cannot be negative")
	}
	p := &page{spec: spec}
	known := names(columns)
	for _, word := range spec.Order {
		name, descending := strings.CutPrefix(word, "-")
		i := slices.Index(known, name)
		if i < 0 {
			return nil, errs.New(errs.ErrInvalid, "groups cannot be sorted by %q: give --order one of %s", name, strings.Join(known, ", "))
		}
		by := sortColumn{name: name, descending: descending}
		if f := columns[i].Func; f != report.Sum && f != report.Avg {
			by.field = fields[i]
		}
		p.order = append(p.order, by)
	}
	return p, nil
}

// of returns the page's part of all the groups. Those that tie keep their order.
func (p *page) of(row *shape.Type, rows [][]byte) ([][]byte, error) {
	if err := p.sort(row, rows); err != nil {
		return nil, err
	}
	rows = rows[min(p.spec.Offset, len(rows)):]
	if p.spec.Limited {
		rows = rows[:min(p.spec.Limit, len(rows))]
	}
	return rows, nil
}

// keyedRow is a row with a tuple for each column that it is sorted by.
type keyedRow struct {
	keys     [][]byte
	document []byte
}

func (p *page) sort(row *shape.Type, rows [][]byte) error {
	if len(p.order) == 0 {
		return nil
	}
	keyed := make([]keyedRow, len(rows))
	for i, document := range rows {
		keys, err := p.sortKeys(row, document)
		if err != nil {
			return err
		}
		keyed[i] = keyedRow{keys: keys, document: document}
	}
	slices.SortStableFunc(keyed, p.compare)
	for i, k := range keyed {
		rows[i] = k.document
	}
	return nil
}

func (p *page) sortKeys(row *shape.Type, document []byte) ([][]byte, error) {
	keys := make([][]byte, len(p.order))
	err := doc.Pairs(document, func(key, value []byte) error {
		name, _, err := doc.Name(key)
		if err != nil {
			return err
		}
		for i, by := range p.order {
			if by.name != string(name) {
				continue
			}
			keys[i], err = by.tuple(row, value)
			if err != nil {
				return errs.InField(by.name, err)
			}
		}
		return nil
	})
	return keys, err
}

func (c sortColumn) tuple(row *shape.Type, value []byte) ([]byte, error) {
	if c.field != nil {
		return c.field.AppendValue(nil, value)
	}
	return doc.AppendTuple(nil, row.Field(c.name).Type, value)
}

func (p *page) compare(a, b keyedRow) int {
	for i, by := range p.order {
		order := bytes.Compare(a.keys[i], b.keys[i])
		if by.descending {
			order = -order
		}
		if order != 0 {
			return order
		}
	}
	return 0
}
