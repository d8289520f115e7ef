package core

import (
	"sync/atomic"

	"github.com/kvmap/kvmap/internal/engine/autokey"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/gotype/schema"
)

// Handle is an entity of a DB, as one Go type or with none. It lasts across changes
// of the catalog, and gives the schema for the latest that the DB has seen.
type Handle struct {
	db    *DB
	name  string
	model *schema.Model
	table *table
	bound atomic.Pointer[boundSchema]
	// staged says that the records are a migration's, which no program sees yet.
	staged bool
}

// boundSchema is the result of binding the handle's model to one layout.
type boundSchema struct {
	layout *entity.Layout
	schema *entity.Schema
	err    error
}

func (c *Schemas) newHandle(t *table, model *schema.Model) *Handle {
	return &Handle{db: c.db, name: t.layout.Load().Name, model: model, table: t}
}

// Staged returns a handle for writing records of a schema that the catalog does not
// have yet, to the schema's Space. It has no auto keys.
func (c *Schemas) Staged(s *entity.Schema) *Handle {
	h := &Handle{db: c.db, name: s.Name, model: s.Model, table: new(table), staged: true}
	h.table.layout.Store(s.Layout)
	h.bound.Store(&boundSchema{layout: s.Layout, schema: s})
	return h
}

// DB returns the DB that the entity is in.
func (h *Handle) DB() *DB { return h.db }

// Name returns the entity's name.
func (h *Handle) Name() string { return h.name }

// Layout returns the latest catalog entry that the DB has seen.
func (h *Handle) Layout() *entity.Layout { return h.table.layout.Load() }

// Schema returns the schema for Layout, or ErrSchema if the Go type does not suit that.
func (h *Handle) Schema() (*entity.Schema, error) {
	l := h.Layout()
	bound := h.bound.Load()
	if bound == nil || bound.layout != l {
		bound = &boundSchema{layout: l}
		bound.schema, bound.err = entity.Bind(l, h.model, h.db.Capabilities.Ordered)
		h.bound.Store(bound)
	}
	return bound.schema, bound.err
}

// Prefer makes this the handle that [Schemas.Entity] returns.
func (h *Handle) Prefer() { h.table.preferred.Store(h) }

// Counter returns the entity's counter of auto keys.
func (h *Handle) Counter() *autokey.Counter { return h.table.counter }

// Puts returns a number that rises when the DB begins to write one of the entity's records.
func (h *Handle) Puts() uint64 { return h.table.puts.Load() }

// Commits returns a number that rises before each later commit to the entity's records returns.
func (h *Handle) Commits() uint64 { return h.db.tracker.commits(h.name) }
