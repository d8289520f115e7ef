// Package upkeep backs up stores, and compacts those that live in local files.
package upkeep

import (
	"context"

	"github.com/kvmap/kvmap/internal/cli/fileurl"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/migration/backup"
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

// Backup copies the store, which was opened from url, to a path that is not taken. The
// backup of a Pebble or SQLite store is of the same kind, and any other is a bbolt file.
func Backup(ctx context.Context, store stores.Store, url, path string) error {
	db := core.New(store)
	if s, ok := store.(*pebble.Store); ok {
		return backup.WriteWith(ctx, db, path, func(unfinished string) error { return s.Backup(ctx, unfinished) })
	}
	if isSQLite(url) { // whose file may hold the application's own tables too
		return backup.WriteWith(ctx, db, path, func(unfinished string) error { return sqlite.Backup(ctx, url, unfinished) })
	}
	return backup.Write(ctx, db, path)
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
	file, embedded := fileurl.Parse(url)
	if !embedded {
		return errNotEmbedded
	}
	if file.Scheme != fileurl.Bolt {
		return Backup(ctx, store, url, path) // which writes only the live entries
	}
	return backup.WriteWith(ctx, core.New(store), path, func(unfinished string) error { return bolt.Compact(file.Path, unfinished) })
}
