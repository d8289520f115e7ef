// Package pebble is a store in a Pebble directory. It is the smallest on disk.
// Its URL is pebble:DIR or pebble://DIR.
//
// A commit is on disk when it returns, and commits that arrive during a sync
// share the next one. One process at a time may open a directory, even read-only.
//
// By default its cache and write buffers hold up to 192 MiB. With what the allocator keeps, a
// process with a large and busy store then takes up to about 550 MiB. Reads slow down once the
// data outgrows the cache. To size it, open pebble:DIR?cache_size=1GiB, with a whole number
// of MiB or GiB, or call [New].
//
// After an error from the disk, such as its being full, the store can still be
// read but refuses writes until it is opened again.
package pebble

import (
	"context"
	"fmt"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/embedded"
)

// Config says how [New] opens a directory.
type Config struct {
	stores.Options
	// CacheSize is the bytes for the cache and the write buffers together, from 8 MiB
	// to 1 TiB. Zero means 192 MiB.
	CacheSize int64
}

// Store is a [stores.Store] in a Pebble directory.
type Store struct {
	*store
	engine *engine
}

// store keeps the name of the embedded field unexported.
type store = embedded.Store

// Open opens the store in dir. Unless opts.ReadOnly is set, it creates a missing
// directory, for its owner alone, and takes an empty one for a new store.
//
// It refuses a directory that is in use, a damaged one ([stores.ErrCorrupt]),
// another application's ([stores.ErrInvalid]) and one in a newer format
// ([stores.ErrUnsupported]).
func Open(ctx context.Context, dir string, opts stores.Options) (*Store, error) {
	return New(ctx, dir, Config{Options: opts})
}

// New is [Open] with the driver's own settings.
func New(ctx context.Context, dir string, cfg Config) (*Store, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if cfg.CacheSize != 0 && (cfg.CacheSize < minCache || cfg.CacheSize > maxCache) {
		return nil, stores.Errorf(stores.ErrInvalid, "Pebble's cache cannot have %d bytes: give a size %s", cfg.CacheSize, cacheRange)
	}
	e, err := openEngine(dir, cfg)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", dir, err)
	}
	s, err := embedded.New(e, embedded.Config{ReadOnly: cfg.ReadOnly, Background: true, Reports: e.reports})
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", dir, err)
	}
	return &Store{store: s, engine: e}, nil
}

// Compact rewrites the store in its smallest form, beside reads and commits.
// Pebble compacts by itself as it goes, so this is never required.
func (s *Store) Compact(ctx context.Context) error {
	return embedded.WithWriteAccess(ctx, s.store, func() error { return s.engine.compact(ctx) })
}
