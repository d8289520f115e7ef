package api

import (
	"context"
	"errors"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/query"
)

const usualRows = 50

type count struct {
	Count int `json:"count"`
}

type table struct {
	Entity   string          `json:"entity"`
	Columns  []string        `json:"columns"`
	Rows     []*row          `json:"rows"`
	Next     string          `json:"next,omitempty"`
	Previous string          `json:"prev,omitempty"`
	Plan     untyped.Outline `json:"plan"`

	columns []column
}

type row struct {
	Key   string `json:"key"`
	Cells []cell `json:"cells"`
	// Error says why the record cannot be read. The row then has no cells.
	Error string `json:"error,omitempty"`

	// targets has, for each cell, the encoded key that it refers to, or nothing.
	targets [][]byte
}

func (s *server) count(ctx context.Context, r *request) (count, error) {
	e, spec, err := r.query()
	if errors.Is(err, errLocked) && !r.params.Has("where") { // to count all records needs no key
		e, err = r.catalog.Find(r.params.Get("entity"))
	}
	if err != nil {
		return count{}, err
	}
	if len(spec.Conds) > 0 {
		r.progress.expect(ctx, s.db, e.Name)
	}
	n, err := e.Count(ctx, spec)
	return count{Count: n}, err
}

// pageQuery is query with the size of a page as its limit.
func (r *request) pageQuery() (*untyped.Entity, query.Spec, error) {
	e, spec, err := r.query()
	if err != nil {
		return nil, query.Spec{}, err
	}
	spec.Limited = true
	spec.Limit, err = r.number("limit", usualRows, maxRows)
	return e, spec, err
}

func (*server) plan(_ context.Context, r *request) (untyped.Outline, error) {
	e, spec, err := r.pageQuery()
	if err != nil {
		return untyped.Outline{}, err
	}
	return e.Outline(spec)
}

func (s *server) rows(ctx context.Context, r *request) (*table, error) {
	e, spec, err := r.pageQuery()
	if err != nil {
		return nil, err
	}
	t := &table{Entity: e.Name}
	t.columns, err = columnsOf(e)
	if err != nil {
		return nil, err
	}
	for _, c := range t.columns {
		t.Columns = append(t.Columns, c.path.Name)
	}
	t.Plan, err = e.Outline(spec)
	if err != nil {
		return nil, err
	}
	r.progress.expect(ctx, s.db, e.Name)
	page, err := e.Page(ctx, spec, r.params.Get("cursor"))
	if err != nil {
		return nil, err
	}
	t.Next = page.Next
	t.Previous = page.Previous
	if err := t.addRows(ctx, e, page.Rows); err != nil {
		return nil, err
	}
	return t, t.addLinks(ctx, r.catalog, e)
}

func (t *table) addRows(ctx context.Context, e *untyped.Entity, records []untyped.Row) error {
	t.Rows = make([]*row, len(records))
	var unread [][]byte
	var places []int
	for i, record := range records {
		if record.Value == nil {
			unread = append(unread, record.Key)
			places = append(places, i)
			continue
		}
		t.Rows[i] = t.newRow(e, record.Key, record.Value, nil)
	}
	err := e.Lookup(ctx, unread, func(i int, document []byte, err error) {
		t.Rows[places[i]] = t.newRow(e, unread[i], document, err)
	})
	t.Rows = slices.DeleteFunc(t.Rows, func(r *row) bool { return r == nil }) // those were deleted meanwhile
	return err
}

// newRow takes a document, or why there is none.
func (t *table) newRow(e *untyped.Entity, key, document []byte, readErr error) *row {
	text, err := keyText(e, key)
	if err != nil {
		return &row{Error: err.Error()}
	}
	if readErr != nil {
		return &row{Key: text, Error: readErr.Error()}
	}
	r := &row{Key: text}
	if err := t.fill(r, e, document); err != nil {
		return &row{Key: text, Error: e.Fail(key, err).Error()}
	}
	return r
}

func (t *table) fill(r *row, e *untyped.Entity, document []byte) error {
	for _, c := range t.columns {
		value, err := c.path.Value(document)
		if err != nil {
			return err
		}
		value, _, err = doc.Split(value)
		if err != nil {
			return err
		}
		r.Cells = append(r.Cells, newCell(c.path.Type, value, maxCell))
		var keys [][]byte
		if c.ref != noRef {
			keys, err = e.Targets(c.ref, document)
			if err != nil {
				return err
			}
		}
		r.targets = append(r.targets, slices.Concat(keys...)) // there is at most one
	}
	return nil
}

// addLinks reads once for each column of references.
func (t *table) addLinks(ctx context.Context, all untyped.Catalog, e *untyped.Entity) error {
	for i, c := range t.columns {
		if c.ref == noRef {
			continue
		}
		var keys [][]byte
		var cells []*cell
		for _, r := range t.Rows {
			if r.Error == "" && len(r.targets[i]) > 0 {
				keys = append(keys, r.targets[i])
				cells = append(cells, &r.Cells[i])
			}
		}
		links, err := linksTo(ctx, all, e.Refs[c.ref].Entity, keys)
		if err != nil {
			return err
		}
		for j := range links {
			cells[j].Link = &links[j]
		}
	}
	return nil
}
