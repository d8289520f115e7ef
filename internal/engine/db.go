// Package engine joins the catalog, plans, indexes, queries and transactions
// into the operations that package mapper gives types to.
//
// It knows an entity by its catalog entry. A Go type is an addition, so it can
// keep up indexes and references that the running program does not declare.
package engine

import (
	"bytes"
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/schema"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// DB is the entities of one store.
type DB struct {
	store  stores.Store
	caps   stores.Capabilities
	runner *txn.Runner
	closed atomic.Bool
	// cache is the store, if it keeps records in memory.
	cache forgetter
	// watched is what store writes through.
	watched *watched
	loops   moveTrackers

	mu     sync.Mutex
	tables map[string]*table
	// models has the latest registration of each Go type, for joins to find.
	models map[reflect.Type]*schema.Model
}

type forgetter interface{ Forget(space string) }

// New returns the DB for a store.
func New(store stores.Store) *DB {
	db := &DB{watched: &watched{Store: store}, caps: store.Capabilities(), tables: map[string]*table{}, models: map[reflect.Type]*schema.Model{}}
	db.cache, _ = store.(forgetter)
	db.store = db.watched
	if !db.caps.Owned && !db.sharded() {
		db.store = renewing{db.watched, db}
	}
	db.runner = txn.NewRunner(db.transactional(), db.refuted)
	if !db.caps.Owned && !db.sharded() {
		db.runner.ShareTurns(catalog.MarkerSpace) // where commits check a marker anyway
	}
	return db
}

// Store returns the DB's store.
func (db *DB) Store() stores.Store { return db.store }

// Close closes the store.
func (db *DB) Close() error {
	if db.closed.Swap(true) {
		return nil
	}
	return db.store.Close()
}

var errClosed = errs.New(errs.ErrClosed, "the DB is closed")

// table is what the DB keeps for an entity, whichever Go types it has.
type table struct {
	layout atomic.Pointer[layout]
	// latest is the binding of the last Go type registered, or one with no type.
	latest  atomic.Pointer[Binding]
	counter counter
	// seen is when the layout was last known to be current.
	seen atomic.Pointer[sighting]
}

// refuted reloads the catalog when a commit finds that it has moved on.
func (db *DB) refuted(ctx context.Context, check stores.Check) error {
	if check.Space != catalog.MarkerSpace {
		return nil
	}
	db.mu.Lock()
	names := slices.Collect(maps.Keys(db.tables))
	db.mu.Unlock()
	tables, err := db.load(ctx, names...)
	for _, t := range tables {
		if l := t.layout.Load(); l.Type != nil && bytes.Equal(l.marker, check.Key) {
			return db.requireMarker(ctx, l)
		}
	}
	return err
}

// requireMarker is for a commit that missed the marker of an entry which has not
// moved on. Without it, every further run would fail too.
func (db *DB) requireMarker(ctx context.Context, l *layout) error {
	found := false
	err := db.store.Get(ctx, []stores.Key{{Space: catalog.MarkerSpace, Bytes: l.marker, Fresh: true}}, func(int, stores.Entry) error {
		found = true
		return nil
	})
	if err != nil || found {
		return err
	}
	return errs.InRecord(l.Name, nil, errs.New(errs.ErrCorrupt,
		"the store lacks the marker of its catalog entry: unless it was replaced while open, it is damaged, so copy it to a new store or restore it from a backup"))
}

// load reads catalog entries, and returns their tables brought up to date.
func (db *DB) load(ctx context.Context, names ...string) ([]*table, error) {
	sent := sight()
	entities, err := catalog.Load(ctx, db.store, names...)
	if err != nil {
		return nil, err
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	tables := make([]*table, len(entities))
	for i, e := range entities {
		if tables[i], err = db.install(e); err != nil {
			return nil, errs.InRecord(e.Name, nil, err)
		}
		tables[i].seen.Store(sent)
	}
	return tables, nil
}

func (db *DB) install(e *catalog.Entity) (*table, error) {
	t := db.tables[e.Name]
	if t != nil && e.Type != nil && t.layout.Load().Generation >= e.Generation {
		return t, nil
	}
	l, err := newLayout(e)
	if err != nil {
		return nil, err
	}
	if t == nil {
		t = &table{counter: counter{lock: make(chan struct{}, 1)}}
		t.latest.Store(&Binding{db: db, table: t, name: e.Name})
		db.tables[e.Name] = t
	}
	was := t.layout.Load()
	// Old records can be read, and so cached, until the entity is open again.
	if db.cache != nil && was != nil && (was.Epoch != l.Epoch || was.State != l.State) {
		db.cache.Forget(e.Name)
	}
	t.layout.Store(l)
	if was != nil && was.Epoch != l.Epoch {
		if _, err := t.latest.Load().current(); err != nil { // a migration has outdated the Go type
			t.latest.Store(&Binding{db: db, table: t, name: e.Name})
		}
	}
	return t, nil
}

// Entity returns a binding for an entity of the catalog. It has a Go type only
// if the program has registered one.
func (db *DB) Entity(ctx context.Context, name string) (*Binding, error) {
	db.mu.Lock()
	t := db.tables[name]
	db.mu.Unlock()
	if t == nil || t.layout.Load().Type == nil {
		tables, err := db.load(ctx, name)
		if err != nil {
			return nil, err
		}
		t = tables[0]
	}
	return t.latest.Load(), nil
}
