package schemas

import (
	"context"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// SchemaIn returns the schema for the catalog entry that a snapshot has, which may be
// older or newer than the cached one. It returns ErrSchema if the entity was closed to
// readers then, or if the Go type does not suit that entry.
func (h *Handle) SchemaIn(ctx context.Context, snapshot txn.Reader) (*entity.Schema, error) {
	l, err := h.layoutIn(ctx, snapshot)
	if err != nil {
		return nil, errs.InRecord(h.name, nil, err)
	}
	if err := l.Readable(); err != nil {
		return nil, err
	}
	if l.Type == nil { // it has no records in the snapshot, so any schema reads it
		if err := h.Refresh(ctx, true); err != nil {
			return nil, err
		}
		return h.Schema()
	}
	if bound := h.bound.Load(); bound != nil && bound.layout == l {
		return bound.schema, bound.err
	}
	bound := h.bind(l)
	if l == h.Layout() {
		h.bound.Store(bound)
		return bound.schema, bound.err
	}
	if bound.err != nil {
		err := errs.New(errs.ErrSchema, "its schema has changed since the View began, and the Go type "+
			"does not suit the earlier one: start another View")
		return nil, errs.InRecord(h.name, nil, err)
	}
	return bound.schema, nil
}

// layoutIn returns the cached layout if the snapshot has its marker, which saves
// decoding the entry.
func (h *Handle) layoutIn(ctx context.Context, snapshot txn.Reader) (*entity.Layout, error) {
	cached := h.Layout()
	current, err := hasMarker(ctx, snapshot, cached)
	if err != nil || current {
		return cached, err
	}
	entries, err := catalog.Load(ctx, snapshot, h.name)
	if err != nil {
		return nil, err
	}
	stored := entries[0]
	if stored.Type != nil && stored.Generation > cached.Generation {
		if _, err := h.cache.install(stored); err != nil {
			return nil, err
		}
	}
	if latest := h.Layout(); latest.Generation == stored.Generation {
		return latest, nil
	}
	return entity.NewLayoutWithKeys(stored, h.cache.Keys())
}

func hasMarker(ctx context.Context, r txn.Reader, l *entity.Layout) (found bool, _ error) {
	marker := []stores.Key{{Space: catalog.MarkerSpace, Bytes: l.MarkerKey, Fresh: true}}
	err := r.Get(ctx, marker, func(int, stores.Entry) error {
		found = true
		return nil
	})
	return found, err
}

// InheritTypes makes each entity that is loaded from now on prefer the Go type that it
// has in another cache, where that type suits it.
func (c *Cache) InheritTypes(from *Cache) { c.typesFrom = from }

// firstHandle returns the preferred handle of a new table.
func (c *Cache) firstHandle(t *table) *Handle {
	untyped := c.newHandle(t, nil)
	if c.typesFrom == nil {
		return untyped
	}
	other := c.typesFrom.table(untyped.name)
	if other == nil {
		return untyped
	}
	typed := c.newHandle(t, other.preferred.Load().model)
	if _, err := typed.Schema(); err != nil {
		return untyped
	}
	return typed
}
