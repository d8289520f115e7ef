package core

import (
	"context"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/schemas"
	"github.com/kvmap/kvmap/internal/engine/subset"
	"github.com/kvmap/kvmap/internal/gotype/schema"
)

// Handle is an entity together with the DB that reads and writes it.
type Handle struct {
	*schemas.Handle
	db    *DB
	scope *subset.Scope
}

// Scope returns the scope that calls made through the handle keep to, or nil. It may be
// that of another entity, from which a relation or a cascade has led here.
func (h *Handle) Scope() *subset.Scope { return h.scope }

// Within returns a copy of the handle with a scope.
func (h *Handle) Within(scope *subset.Scope) Handle {
	return Handle{Handle: h.Handle, db: h.db, scope: scope}
}

// DB returns the DB that the entity is in.
func (h *Handle) DB() *DB { return h.db }

// Commits returns a number that rises before each later commit to the entity's records returns.
func (h *Handle) Commits() uint64 { return h.db.tracker.Commits(h.Name()) }

// Schemas is a DB's cache of the catalog, whose handles know the DB.
type Schemas struct {
	schemas.Cache
	db *DB
}

// Entity is [schemas.Cache.Entity].
func (c *Schemas) Entity(ctx context.Context, name string) (*Handle, error) {
	h, err := c.Cache.Entity(ctx, name)
	if err != nil {
		return nil, err
	}
	return &Handle{Handle: h, db: c.db}, nil
}

// Untyped is [schemas.Cache.Untyped].
func (c *Schemas) Untyped(e *catalog.Entity) (*Handle, error) {
	h, err := c.Cache.Untyped(e)
	if err != nil {
		return nil, err
	}
	return &Handle{Handle: h, db: c.db}, nil
}

// Typed is [schemas.Cache.Typed].
func (c *Schemas) Typed(model *schema.Model) *Handle {
	return &Handle{Handle: c.Cache.Typed(model), db: c.db}
}

// Staged is [schemas.Cache.Staged].
func (c *Schemas) Staged(s *entity.Schema) *Handle {
	return &Handle{Handle: c.Cache.Staged(s), db: c.db}
}
