package mapper

import (
	"context"
	"errors"
	"log/slog"
	"time"

	_ "github.com/kvmap/kvmap/codec/json"    // built in
	_ "github.com/kvmap/kvmap/codec/msgpack" // built in
	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/crypt"
	"github.com/kvmap/kvmap/internal/gotype/plan"
	"github.com/kvmap/kvmap/stores"
	_ "github.com/kvmap/kvmap/stores/bolt" // built in
	"github.com/kvmap/kvmap/stores/cache"
	_ "github.com/kvmap/kvmap/stores/memory" // built in
)

// DB is a store with its entities.
type DB engine.DB

func (db *DB) core() *core.DB { return (*engine.DB)(db).Core() }

// Option is a setting for Open and New.
type Option func(*settings)

type settings struct {
	store    stores.Options
	cached   bool
	maxBytes int64
	maxStale time.Duration

	keepOldForms bool
	keys         *crypt.Keyring

	observers []Observer
	logger    *slog.Logger
	slowCalls time.Duration

	conversions plan.Conversions
	// err says what is wrong with the options.
	err error
}

func apply(opts []Option) (s settings) {
	for _, opt := range opts {
		opt(&s)
	}
	return s
}

// Cache keeps up to maxBytes of recently read records in memory. It serves
// reads outside transactions and writes, and the DB always sees its own writes.
//
// maxStale bounds how long another process's write can go unseen. 0 means no age
// limit, and is allowed only on a store that one process owns.
func Cache(maxBytes int64, maxStale time.Duration) Option {
	return func(s *settings) {
		s.cached = true
		s.maxBytes = maxBytes
		s.maxStale = maxStale
	}
}

// ReadOnly makes Open use an existing store, and never create or change it.
// Register then works only for types that the store already knows in full.
func ReadOnly() Option { return func(s *settings) { s.store.ReadOnly = true } }

// KeepOldForms stops [Register] from converting fields that were stored before their type
// had a conversion. They are then read, written and compared as they were. Use it while an
// older release shares the store, and to mend records that cannot be converted.
func KeepOldForms() Option { return func(s *settings) { s.keepOldForms = true } }

// Open opens the store that url names. A bare path is a bbolt file, which is
// created if it is missing; bolt:PATH and mem: are built in too. Other schemes
// need their driver imported, from the packages under stores.
func Open(ctx context.Context, url string, opts ...Option) (*DB, error) {
	s := apply(opts)
	if s.err != nil {
		return nil, s.err
	}
	store, err := stores.Open(ctx, url, s.store)
	if err != nil {
		return nil, err
	}
	db, err := newDB(store, s)
	if err != nil {
		return nil, errors.Join(err, store.Close())
	}
	return db, nil
}

// New returns a DB on a store that the caller has opened. Closing the DB closes
// the store.
func New(ctx context.Context, store stores.Store, opts ...Option) (*DB, error) {
	s := apply(opts)
	switch {
	case s.err != nil:
		return nil, s.err
	case store == nil:
		return nil, errs.New(ErrInvalid, "the store is nil")
	case s.store.ReadOnly:
		return nil, errs.New(ErrInvalid, "ReadOnly is for Open: give New a store that was opened read-only")
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	return newDB(store, s)
}

func newDB(store stores.Store, s settings) (*DB, error) {
	if s.cached {
		cached, err := cache.New(store, s.maxBytes, s.maxStale)
		if err != nil {
			return nil, err
		}
		store = cached
	}
	db := engine.New(store)
	if s.store.ReadOnly {
		s.keys = s.keys.ReadOnly()
	}
	db.Core().UseKeys(s.keys)
	db.Core().Observers = newHub(store, s)
	db.UseConversions(s.conversions)
	db.KeepsOldForms = s.keepOldForms || s.store.ReadOnly
	return (*DB)(db), nil
}

// Update runs fn in a serializable transaction. Calls made with the ctx that fn
// receives belong to it, and read its writes. If fn returns an error or panics,
// nothing is written.
//
// After a conflict fn runs again, up to 100 times in all, so it should have no
// effects outside the DB. Callers that contend take turns, across processes too
// unless the store is unordered. A nested Update that fails undoes only its own writes.
//
// A write that fn makes with an outer ctx commits at once, on its own. If it
// changes what fn has read, and the rerun repeats it, the result is ErrInvalid.
//
// The ctx is for one goroutine at a time, and gives ErrClosed once fn returns.
func (db *DB) Update(ctx context.Context, fn func(ctx context.Context) error) error {
	if fn == nil {
		return errNilArgument
	}
	return db.observe(ctx, "update", func(ctx context.Context) error { return db.core().Update(ctx, fn) })
}

// View runs a function whose reads all see the store at one moment. A write inside it
// is ErrInvalid.
//
// On a store that has snapshots, fn runs once. It neither waits for a writer nor makes
// one wait, and what it has read is not kept. If the engine ends the snapshot, reads
// return ErrSnapshotLost. On other stores, such as Redis, fn runs as in Update: again
// after a conflict, and only its last run counts. It does so on SQLite and PostgreSQL
// too while they can spare no connection for a snapshot, so fn should be safe to repeat.
func (db *DB) View(ctx context.Context, fn func(ctx context.Context) error) error {
	if fn == nil {
		return errNilArgument
	}
	return db.observe(ctx, "view", func(ctx context.Context) error { return db.core().View(ctx, fn) })
}

// Ping makes one round trip to the store, past any cache and outside any transaction of ctx.
// It returns ErrUnavailable if the store cannot be reached, or if the deadline of ctx passes first.
// It does not show that a write would succeed, and reaches one shard of an unordered store.
func (db *DB) Ping(ctx context.Context) error { return db.observe(ctx, "ping", db.ping) }

func (db *DB) ping(ctx context.Context) error {
	if err := db.core().CheckOpen(); err != nil {
		return err
	}
	key := stores.Key{Space: catalog.Space, Bytes: catalog.Key("$ping"), Fresh: true} // no entity has that name
	err := db.core().Driver.Get(ctx, []stores.Key{key}, func(int, stores.Entry) error { return nil })
	if errors.Is(err, context.DeadlineExceeded) {
		return errs.New(ErrUnavailable, "ping: %w", err)
	}
	return err
}

// CacheStats returns the cache's hits and misses, which are zero without one.
func (db *DB) CacheStats() cache.Stats {
	if db.core() == nil {
		return cache.Stats{}
	}
	cached, ok := db.core().Driver.(*cache.Store)
	if !ok {
		return cache.Stats{}
	}
	return cached.Stats()
}

// Close closes the DB and its store.
func (db *DB) Close() error { return db.core().Close() }
