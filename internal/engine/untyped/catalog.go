// Package untyped reads and writes records without their Go types, as documents whose
// fields go by their stored names. The command line is built on it.
package untyped

import (
	"context"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/related"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// Catalog is the entities of a store, in the order of their names.
type Catalog []*Entity

// Load returns the entities that the store has a type for.
func Load(ctx context.Context, db *core.DB) (Catalog, error) {
	entries, err := catalog.All(ctx, db.Store)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(entries, func(a, b *catalog.Entity) int { return strings.Compare(a.Name, b.Name) })
	var all Catalog
	var relations related.Catalog
	for _, entry := range entries {
		if entry.Type == nil {
			continue
		}
		h, err := db.Schemas.Untyped(entry)
		if err != nil {
			return nil, err
		}
		s, err := h.Schema()
		if err != nil {
			return nil, err
		}
		s = withPlugins(ctx, db, s)
		all = append(all, &Entity{Entity: s.Entity, db: db, handle: h, schema: s, related: relations.Add(h, s)})
	}
	return all, nil
}

// DB returns the DB that the entities are in, or nil if there are none.
func (c Catalog) DB() *core.DB {
	if len(c) == 0 {
		return nil
	}
	return c[0].db
}

// Names returns the entities' names.
func (c Catalog) Names() []string {
	names := make([]string, len(c))
	for i, e := range c {
		names[i] = e.Name
	}
	return names
}

// Find returns the entity with a name, or ErrNotFound.
func (c Catalog) Find(name string) (*Entity, error) {
	i := slices.IndexFunc(c, func(e *Entity) bool { return e.Name == name })
	if i < 0 {
		return nil, errs.New(errs.ErrNotFound, "the store has no entity %q%s", name, shape.Suggest(name, c.Names()))
	}
	return c[i], nil
}

// CheckKeys returns why the DB's keys do not open the entity, or nil.
func (e *Entity) CheckKeys() error { return errs.InRecord(e.Name, nil, e.schema.Locked) }

// Choose returns the named entities, or all if none is named.
func (c Catalog) Choose(names []string) (Catalog, error) {
	chosen := slices.Clone(c)
	if len(names) == 0 {
		return chosen, nil
	}
	for _, name := range names {
		if _, err := c.Find(name); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(chosen, func(e *Entity) bool { return !slices.Contains(names, e.Name) }), nil
}
