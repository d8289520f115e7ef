package schemas

import (
	"context"
	"sync/atomic"

	"github.com/kvmap/kvmap/internal/engine/autokey"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/gotype/schema"
)

// Handle is an entity of a DB, as one Go type or with none. It lasts across changes
// of the catalog, and gives the schema for the latest that the DB has seen.
type Handle struct {
	cache  *Cache
	name   string
	model  *schema.Model
	table  *table
	bound  atomic.Pointer[boundSchema]
	staged bool
}

// boundSchema is the result of binding the handle's model to one layout.
type boundSchema struct {
	layout *entity.Layout
	schema *entity.Schema
	err    error
}

func (c *Cache) newHandle(t *table, model *schema.Model) *Handle {
	return &Handle{cache: c, name: t.layout.Load().Name, model: model, table: t}
}

// Staged returns a handle for writing records of a schema that the catalog does not
// have yet, to the schema's Space. It has no auto keys.
func (c *Cache) Staged(s *entity.Schema) *Handle {
	h := &Handle{cache: c, name: s.Name, model: s.Model, table: new(table), staged: true}
	h.table.layout.Store(s.Layout)
	h.bound.Store(&boundSchema{layout: s.Layout, schema: s})
	return h
}

// Name returns the entity's name.
func (h *Handle) Name() string { return h.name }

// Layout returns the latest catalog entry that the DB has seen.
func (h *Handle) Layout() *entity.Layout { return h.table.layout.Load() }

// Schema returns the schema for Layout, or ErrSchema if the Go type does not suit that.
func (h *Handle) Schema() (*entity.Schema, error) {
	l := h.Layout()
	bound := h.bound.Load()
	if bound == nil || bound.layout != l {
		bound = h.bind(l)
		h.bound.Store(bound)
	}
	return bound.schema, bound.err
}

func (h *Handle) bind(l *entity.Layout) *boundSchema {
	s, err := entity.Bind(l, h.model, h.cache.config.Capabilities.Ordered)
	return &boundSchema{layout: l, schema: s, err: err}
}

// Prefer makes this the handle that [Cache.Entity] returns.
func (h *Handle) Prefer() { h.table.preferred.Store(h) }

// Counter returns the entity's counter of auto keys.
func (h *Handle) Counter() *autokey.Counter { return h.table.counter }

// Puts returns a number that rises when the DB begins to write one of the entity's records.
func (h *Handle) Puts() uint64 { return h.table.puts.Load() }

// CountPut raises Puts.
func (h *Handle) CountPut() { h.table.puts.Add(1) }

// Staged reports whether the records are a migration's, which no program sees yet.
func (h *Handle) Staged() bool { return h.staged }

// SchemaToWrite returns the schema to write with on an unordered store, whose commits
// cannot check it. It returns ErrSchema if a migration or a copy has closed the entity.
func (h *Handle) SchemaToWrite(ctx context.Context) (*entity.Schema, error) {
	wasClosed := h.Layout().State != ""
	if err := h.Refresh(ctx, wasClosed); err != nil {
		return nil, err
	}
	s, err := h.Schema()
	if err != nil {
		return nil, err
	}
	return s, s.Writable()
}
