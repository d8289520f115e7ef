// Package schemas is a DB's cache of the catalog, and binds its entries to Go types.
//
// A commit checks that the entries it used are current. A read relies on a lease:
// see lease.go.
package schemas

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/autokey"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/crypt"
	"github.com/kvmap/kvmap/internal/gotype/schema"
	"github.com/kvmap/kvmap/stores"
)

// Cache has the catalog entries that a DB has loaded.
type Cache struct {
	config Config
	// typesFrom is nil unless InheritTypes was called.
	typesFrom *Cache
	keys      *crypt.Keyring

	mu     sync.Mutex
	tables map[string]*table
}

// Config is what a Cache needs of its DB.
type Config struct {
	// Driver is the store as it was opened, for its optional methods.
	Driver stores.Store
	// Store is what to read through.
	Store        stores.Store
	Capabilities stores.Capabilities
	// Sharded says that a commit holds one key, so that the store has no markers.
	Sharded  bool
	Counters autokey.Store
}

// table is what the DB keeps for an entity, whichever Go types it has.
type table struct {
	layout atomic.Pointer[entity.Layout]
	// checked is when the layout was last known to be current, or nil.
	checked atomic.Pointer[schemaCheck]
	// preferred has the Go type that was registered last, or none.
	preferred atomic.Pointer[Handle]
	counter   *autokey.Counter
	// puts counts the records that the DB has begun to write.
	puts atomic.Uint64
}

// recordCache is a store that keeps records in memory.
type recordCache interface{ Forget(space string) }

// Init makes the zero Cache ready for use. It is no constructor, since the store and
// the counters in config may refer to the cache.
func (c *Cache) Init(config Config) {
	c.config = config
	c.tables = map[string]*table{}
}

// UseKeys sets the encryption keys, before any entry is loaded.
func (c *Cache) UseKeys(ring *crypt.Keyring) { c.keys = ring }

// Keys returns the encryption keys, which are inherited with the types, or nil.
func (c *Cache) Keys() *crypt.Keyring {
	if c.keys == nil && c.typesFrom != nil {
		return c.typesFrom.Keys()
	}
	return c.keys
}

// table returns nil for an entity that was never loaded.
func (c *Cache) table(name string) *table {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tables[name]
}

// Has reports whether an entity has been loaded.
func (c *Cache) Has(name string) bool { return c.table(name) != nil }

// Names returns the entities that have been loaded.
func (c *Cache) Names() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.tables))
}

// Load reads the catalog entries of some entities, in one request.
func (c *Cache) Load(ctx context.Context, names ...string) error {
	sent := newSchemaCheck()
	entries, err := catalog.Load(ctx, c.config.Store, names...)
	if err != nil {
		return err
	}
	for _, e := range entries {
		t, err := c.install(e)
		if err != nil {
			return err
		}
		t.checked.Store(sent)
	}
	return nil
}

// Reload is Load for all the entities that have been loaded before.
func (c *Cache) Reload(ctx context.Context) error { return c.Load(ctx, c.Names()...) }

// install puts an entry in the cache, unless that has a later one.
func (c *Cache) install(e *catalog.Entity) (*table, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.tables[e.Name]
	if t != nil && e.Type != nil && t.layout.Load().Generation >= e.Generation {
		return t, nil
	}
	next, err := entity.NewLayoutWithKeys(e, c.Keys())
	if err != nil {
		return nil, errs.InRecord(e.Name, nil, err)
	}
	if t == nil {
		t = &table{counter: autokey.NewCounter(c.config.Counters)}
		t.layout.Store(next)
		t.preferred.Store(c.firstHandle(t))
		c.tables[e.Name] = t
		return t, nil
	}
	c.replace(t, next)
	return t, nil
}

func (c *Cache) replace(t *table, next *entity.Layout) {
	was := t.layout.Load()
	migrated := was.Epoch != next.Epoch
	// Old records can be read, and so cached, until the entity is open again.
	if cache, ok := c.config.Driver.(recordCache); ok && (migrated || was.State != next.State) {
		cache.Forget(next.Name)
	}
	t.layout.Store(next)
	if !migrated {
		return
	}
	preferred := t.preferred.Load()
	if _, err := preferred.Schema(); err != nil { // the Go type no longer suits the entity
		t.preferred.CompareAndSwap(preferred, c.newHandle(t, nil)) // Register may have just given it another
	}
}

// Entity returns a handle with the Go type that the program last registered for an
// entity, or with none.
func (c *Cache) Entity(ctx context.Context, name string) (*Handle, error) {
	if t := c.table(name); t != nil && t.layout.Load().Type != nil {
		return t.preferred.Load(), nil
	}
	if err := c.Load(ctx, name); err != nil {
		return nil, err
	}
	return c.table(name).preferred.Load(), nil
}

// Typed returns a handle with a Go type. Its entity must have been loaded.
func (c *Cache) Typed(model *schema.Model) *Handle {
	return c.newHandle(c.table(model.Entity.Name), model)
}

// Untyped returns a handle with no Go type, for an entry that the caller has read.
func (c *Cache) Untyped(e *catalog.Entity) (*Handle, error) {
	t, err := c.install(e)
	if err != nil {
		return nil, err
	}
	return c.newHandle(t, nil), nil
}

// KeyValue is [entity.Schema.KeyValue] for any entity, with its Go type if it has one.
func (c *Cache) KeyValue(name string, key []byte) any {
	t := c.table(name)
	if t == nil && c.typesFrom != nil {
		return c.typesFrom.KeyValue(name, key)
	}
	if t == nil {
		return entity.PlainKey(key)
	}
	s, err := t.preferred.Load().Schema()
	if err != nil {
		return entity.PlainKey(key)
	}
	return s.KeyValue(key)
}

// Describe names a record of any entity in a message.
func (c *Cache) Describe(name string, key []byte) string {
	return name + " " + errs.Brief(c.KeyValue(name, key))
}

// OnCheckFailed reloads the catalog when a commit finds that an entry has changed.
func (c *Cache) OnCheckFailed(ctx context.Context, check stores.Check) error {
	if check.Space != catalog.MarkerSpace {
		return nil
	}
	if err := c.Reload(ctx); err != nil {
		return err
	}
	for _, name := range c.Names() {
		l := c.table(name).layout.Load()
		if l.Type != nil && bytes.Equal(l.MarkerKey, check.Key) {
			return c.requireMarker(ctx, l)
		}
	}
	return nil
}

// requireMarker is for a commit that missed the marker of an entry which has not
// changed. If the marker is really lost, every further run would fail too.
func (c *Cache) requireMarker(ctx context.Context, l *entity.Layout) error {
	found, err := hasMarker(ctx, c.config.Store, l)
	if err != nil || found {
		return err
	}
	return errs.InRecord(l.Name, nil, errs.New(errs.ErrCorrupt, "the store lacks the marker of its catalog entry: "+
		"unless it was replaced while open, it is damaged, so copy it to a new store or restore it from a backup"))
}
