// Package upkeep backs up and compacts the stores that live in local files.
package upkeep

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kvmap/kvmap/internal/dirsync"
	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/bolt"
	"github.com/kvmap/kvmap/stores/pebble"
	"github.com/kvmap/kvmap/stores/sqlite"
)

var errNotEmbedded = errs.New(errs.ErrUnsupported, "this works on bbolt, Pebble and SQLite stores: use the server's own tools, or export")

// scheme matches a name that --store would take for a URL, and so never find.
var scheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]+:`)

func isSQLite(url string) bool { return strings.HasPrefix(strings.ToLower(url), "sqlite:") }

// Backup copies the store, which was opened from url, to a path that is not taken.
// It refuses a damaged store, whose backup would come to replace the sound ones.
func Backup(ctx context.Context, store stores.Store, url, path string) error {
	return publish(path, func(draft string) error {
		if err := engine.New(store).CheckChecksums(ctx); err != nil {
			return err
		}
		switch s := store.(type) {
		case *bolt.Store:
			f, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE, 0o600)
			if err != nil {
				return err
			}
			return errors.Join(s.Backup(ctx, f), f.Sync(), f.Close())
		case *pebble.Store:
			return s.Backup(ctx, draft)
		}
		if isSQLite(url) {
			return sqlite.Backup(ctx, url, draft)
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
	if source, found := strings.CutPrefix(url, "bolt:"); found {
		url = strings.TrimPrefix(source, "//")
	}
	return publish(path, func(draft string) error {
		if err := engine.New(store).CheckChecksums(ctx); err != nil {
			return err
		}
		return bolt.Compact(url, draft)
	})
}

// publish lets write make a file or directory, which gets its name only once it
// is complete.
func publish(path string, write func(draft string) error) error {
	if scheme.MatchString(path) {
		return errs.New(errs.ErrInvalid, "the destination is a URL: give a plain path, or use copy for another kind of store")
	}
	path = filepath.Clean(path)
	if err := free(path); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(path), filepath.Base(path)+".unfinished-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	draft := filepath.Join(scratch, "store")
	if err := write(draft); err != nil {
		return err
	}
	if err := free(path); err != nil {
		return err
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	return dirsync.Parent(path)
}

func free(path string) error {
	_, err := os.Lstat(path)
	switch {
	case err == nil:
		return errs.New(errs.ErrExists, "%s exists already: remove it, or give another name", path)
	case errors.Is(err, fs.ErrNotExist):
		return nil
	}
	return err
}
