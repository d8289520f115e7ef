// Package bolt is a store in one bbolt file. It is the default store, and the
// fastest to read. Its URL is a path, bolt:PATH or bolt://PATH.
//
// A commit is on disk when it returns, and commits that arrive during a sync
// share the next one. Reads take no lock and go on beside the writer. One process
// at a time may open a file, or any number with ReadOnly.
//
// Damage to the file is [stores.ErrCorrupt], from Open or from the call that meets
// it. bbolt has no checksums on entries: a changed byte in a key or value is for
// the layer above to find. [Store.CheckIntegrity] checks all the rest.
//
// The file reuses freed pages but does not shrink. [Compact] makes a smaller one.
package bolt

import (
	"context"
	"fmt"
	"io"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/embedded"
)

func init() { embedded.Register("bolt", Open) }

// Store is a [stores.Store] in a bbolt file.
type Store struct{ *store }

// store keeps the name of the embedded field unexported.
type store = embedded.Store

// Open opens the file at path. Unless opts.ReadOnly is set, it creates a missing
// file, for its owner alone, and takes an empty one for a new store.
//
// It refuses a file that is in use, a damaged one ([stores.ErrCorrupt]), another
// application's ([stores.ErrInvalid]) and one in a newer format ([stores.ErrUnsupported]).
func Open(ctx context.Context, path string, opts stores.Options) (*Store, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if path == "" {
		return nil, stores.Errorf(stores.ErrInvalid, "the bbolt file's path is empty")
	}
	e, err := openFile(path, opts.ReadOnly)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	s, err := embedded.New(e, embedded.Config{ReadOnly: opts.ReadOnly, Background: true, PanicToError: panicToError})
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return &Store{s}, nil
}

// CheckIntegrity implements [stores.IntegrityChecker].
func (s *Store) CheckIntegrity(ctx context.Context, spaces ...string) error {
	return embedded.WithSnapshot(ctx, s.store, func(current embedded.Snapshot) error {
		return current.(snapshot).checkIntegrity(ctx, spaces)
	})
}

// Backup writes a consistent copy of the file to w, beside reads and commits. If
// the file's pages are damaged, it writes nothing and returns [stores.ErrCorrupt].
// Only a commit that outgrows the file's memory map waits for it, and other calls
// then wait too, so w must not call the store.
func (s *Store) Backup(ctx context.Context, w io.Writer) error {
	return embedded.WithSnapshot(ctx, s.store, func(current embedded.Snapshot) error {
		if err := current.(snapshot).checkIntegrity(ctx, nil); err != nil {
			return err
		}
		_, err := current.(snapshot).tx.WriteTo(contextWriter{ctx, w})
		return err
	})
}

// contextWriter fails its writes once ctx has ended.
type contextWriter struct {
	ctx context.Context
	io.Writer
}

func (w contextWriter) Write(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	return w.Writer.Write(p)
}
