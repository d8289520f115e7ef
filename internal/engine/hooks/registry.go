// Package hooks keeps and calls the application's functions for writes and commits.
//
// The writer collects a [Change] for each record of an entity that has hooks, and gives
// them to [Run] once its own work is done. So a hook never sees an index half written.
package hooks

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/schemas"
	"github.com/kvmap/kvmap/internal/mem"
)

// Hook is a function to call for each write of an entity.
type Hook struct {
	// Entity has the Go type that Call takes, which need not be the writer's.
	Entity *schemas.Handle
	// Within is nil, or reports whether a record exists for the hook.
	Within func(s *entity.Schema, document []byte) (bool, error)
	// Attach is nil, or prepares the relations of structs. Some of those may be nil.
	Attach func(ctx context.Context, structs []mem.Pointer) error
	// Call gets structs of its own. One of them may be nil.
	Call func(ctx context.Context, old, next mem.Pointer) error
}

// List is the hooks that an entity had at one moment, in the order of their adding.
// It never changes.
type List struct{ hooks []*Hook }

// Registry has the hooks of one DB. It is safe for concurrent use, and its zero value is empty.
type Registry struct {
	// mu orders the calls of Add, each of which replaces the map.
	mu       sync.Mutex
	byEntity atomic.Pointer[map[string]*List]
}

// Add puts a hook after the others of its entity.
func (r *Registry) Add(h *Hook) {
	r.mu.Lock()
	defer r.mu.Unlock()
	byEntity := map[string]*List{}
	if current := r.byEntity.Load(); current != nil {
		maps.Copy(byEntity, *current)
	}
	name := h.Entity.Name()
	var earlier []*Hook
	if list := byEntity[name]; list != nil {
		earlier = slices.Clip(list.hooks)
	}
	byEntity[name] = &List{hooks: append(earlier, h)}
	r.byEntity.Store(&byEntity)
}

// For returns the hooks for a write of an entity with ctx, or nil if there are none.
func (r *Registry) For(ctx context.Context, name string) *List {
	byEntity := r.byEntity.Load()
	if byEntity == nil {
		return nil
	}
	list := (*byEntity)[name]
	if list == nil || r.InMigration(ctx) {
		return nil
	}
	return list
}

// Empty reports whether no entity has a hook.
func (r *Registry) Empty() bool { return r.byEntity.Load() == nil }

type migrationKey struct{ registry *Registry }

// WithMigration returns a ctx for the steps of a migration of the registry's DB.
func (r *Registry) WithMigration(ctx context.Context) context.Context {
	return context.WithValue(ctx, migrationKey{r}, true)
}

// InMigration reports whether ctx comes from WithMigration.
func (r *Registry) InMigration(ctx context.Context) bool { return ctx.Value(migrationKey{r}) != nil }
