package api

import (
	"context"
	"errors"
	"slices"

	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/format/shape"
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
}

type row struct {
	Key   string `json:"key"`
	Cells []cell `json:"cells"`
	// Error says why the record cannot be read. The row then has no cells.
	Error string `json:"error,omitempty"`

	// targets has, by the index in the entity's Refs, the key that each linked column holds.
	targets map[int][]byte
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
	t := &table{Entity: e.Name, Columns: browse.Fields(e.Type)}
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
	r := &row{Key: text, targets: map[int][]byte{}}
	if err := t.fill(r, e, document); err != nil {
		return &row{Key: text, Error: e.Fail(key, err).Error()}
	}
	return r
}

func (t *table) fill(r *row, e *untyped.Entity, document []byte) error {
	values, err := fieldValues(e.Type, t.Columns, document)
	if err != nil {
		return err
	}
	for i, value := range values {
		r.Cells = append(r.Cells, newCell(e.Type.Field(t.Columns[i]).Type, value, maxCell))
	}
	for i, ref := range e.Refs {
		field := e.Type.Field(ref.Field)
		if field == nil || field.Type.Target().Kind == shape.List { // no one cell has its one key
			continue
		}
		keys, err := e.Targets(i, document)
		if err != nil {
			return err
		}
		if len(keys) == 1 {
			r.targets[i] = keys[0]
		}
	}
	return nil
}

// addLinks reads once for each column of references.
func (t *table) addLinks(ctx context.Context, all untyped.Catalog, e *untyped.Entity) error {
	for i, ref := range e.Refs {
		var keys [][]byte
		var cells []*cell
		for _, r := range t.Rows {
			if key, linked := r.targets[i]; linked {
				keys = append(keys, key)
				cells = append(cells, &r.Cells[slices.Index(t.Columns, ref.Field)])
			}
		}
		links, err := linksTo(ctx, all, ref.Entity, keys)
		if err != nil {
			return err
		}
		for j := range links {
			cells[j].Link = &links[j]
		}
	}
	return nil
}
