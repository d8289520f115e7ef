// Package upkeep backs up and compacts the stores that live in local files.
package upkeep

import (
	"context"
	"errors"
	"os"

	"github.com/kvmap/kvmap/internal/cli/draft"
	"github.com/kvmap/kvmap/internal/cli/fileurl"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/integrity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/bolt"
	"github.com/kvmap/kvmap/stores/pebble"
	"github.com/kvmap/kvmap/stores/sqlite"
)

var errNotEmbedded = errs.New(errs.ErrUnsupported, "this works on bbolt, Pebble and SQLite stores: use the server's own tools, or export")

func isSQLite(url string) bool {
	file, _ := fileurl.Parse(url)
	return file.Scheme == fileurl.SQLite
}

// Backup copies the store, which was opened from url, to a path that is not taken.
// It refuses a damaged store, whose backup would come to replace the sound ones.
func Backup(ctx context.Context, store stores.Store, url, path string) error {
	return writeCopy(ctx, store, path, func(unfinished string) error {
		switch s := store.(type) {
		case *bolt.Store:
			f, err := os.OpenFile(unfinished, os.O_WRONLY|os.O_CREATE, 0o600)
			if err != nil {
				return err
			}
			return errors.Join(s.Backup(ctx, f), f.Sync(), f.Close())
		case *pebble.Store:
			return s.Backup(ctx, unfinished)
		}
		if isSQLite(url) {
			return sqlite.Backup(ctx, url, unfinished)
		}
		return errNotEmbedded
	})
}

// Compact shrinks in place the store that was opened from url.
func Compact(ctx context.Context, store stores.Store, url string) error {
	switch s := store.(type) {
	case *bolt.Store:
		// A program that waits for the old file's lock would go on to write to a file with no name.
		return errs.New(errs.ErrInvalid, "a bbolt file cannot shrink in place: name a new file to compact it into")
	case *pebble.Store:
		return s.Compact(ctx)
	}
	if isSQLite(url) {
		return sqlite.Compact(ctx, url)
	}
	return errNotEmbedded
}

// CompactRenumbering is Compact, and may renumber the rowids of the application's
// tables in an SQLite file.
func CompactRenumbering(ctx context.Context, store stores.Store, url string) error {
	if isSQLite(url) {
		return sqlite.Vacuum(ctx, url)
	}
	return Compact(ctx, store, url)
}

// CompactInto is Backup with no free space in the copy. The store must be open
// read-only.
func CompactInto(ctx context.Context, store stores.Store, url, path string) error {
	if _, ok := store.(*bolt.Store); !ok {
		return Backup(ctx, store, url, path) // which writes only the live entries
	}
	file, _ := fileurl.Parse(url)
	return writeCopy(ctx, store, path, func(unfinished string) error { return bolt.Compact(file.Path, unfinished) })
}

// writeCopy lets write make a file or a directory of the store, unless a record is damaged.
func writeCopy(ctx context.Context, store stores.Store, path string, write func(unfinished string) error) error {
	if fileurl.HasScheme(path) { // --store would never find it
		return errs.New(errs.ErrInvalid, "the destination is a URL: give a plain path, or use copy for another kind of store")
	}
	return draft.Write(path, func(unfinished string) error {
		if err := integrity.CheckChecksums(ctx, core.New(store)); err != nil {
			return err
		}
		return write(unfinished)
	})
}
