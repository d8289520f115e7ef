// Package bolt is a store in one bbolt file. It is the default store, and the
// fastest to read. Its URL is a path, bolt:PATH or bolt://PATH.
//
// A commit is on disk when it returns, and commits that arrive during a sync
// share the next one. Reads take no lock and go on beside the writer. One process
// at a time may open a file, or any number with ReadOnly.
//
// While commits follow one another closely, they go to a log first, whose name is the
// file's with -kvmap-log added. After Close, or about a second without writes, the file
// holds everything and the log is gone. A crash leaves the log, and Open then needs it:
// never delete it, and move or copy it with the file.
//
// Damage to the file or its log is [stores.ErrCorrupt], from Open or from the call that
// meets it. bbolt has no checksums on entries: a changed byte in a key or value is for
// the layer above to find. [Store.CheckIntegrity] checks all the rest.
//
// The file reuses freed pages but does not shrink. [Compact] makes a smaller one.
package bolt

import (
	"context"
	"fmt"

	"github.com/kvmap/kvmap/internal/unlogged"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/embedded"
)

func init() { embedded.Register("bolt", Open) }

// Store is a [stores.Store] in a bbolt file.
type Store struct {
	*store
	engine *engine
}

// store keeps the name of the embedded field unexported.
type store = embedded.Store

// Open opens the file at path. Unless opts.ReadOnly is set, it creates a missing
// file, for its owner alone, and takes an empty one for a new store.
//
// It refuses a file that is in use ([stores.ErrUnavailable]), a damaged one ([stores.ErrCorrupt]),
// another application's ([stores.ErrInvalid]) and one in a newer format ([stores.ErrUnsupported]).
func Open(ctx context.Context, path string, opts stores.Options) (*Store, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if path == "" {
		return nil, stores.Errorf(stores.ErrInvalid, "the bbolt file's path is empty")
	}
	e, err := openEngine(path, opts.ReadOnly)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	e.unlogged = unlogged.In(ctx)
	s, err := embedded.New(e, embedded.Config{
		ReadOnly: opts.ReadOnly, Background: true, PanicToError: panicToError, Reports: &e.checkpointer.reports,
	})
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return &Store{store: s, engine: e}, nil
}

// CheckIntegrity implements [stores.IntegrityChecker].
func (s *Store) CheckIntegrity(ctx context.Context, spaces ...string) error {
	return embedded.WithSnapshot(ctx, s.store, func(current embedded.Snapshot) error {
		return current.(snapshot).checkIntegrity(ctx, spaces)
	})
}
