// Package backup writes a store, with kvmap's bookkeeping, to a new bbolt file. It
// needs no Go type, and serves both mapper.DB.Backup and the command line.
package backup

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/draft"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/integrity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/bolt"
)

// Write backs up a store of any kind to a path that is not taken.
func Write(ctx context.Context, db *core.DB, path string) error {
	if err := checkFileName(path); err != nil {
		return err
	}
	return WriteWith(ctx, db, path, func(unfinished string) error {
		file, err := fileToCopy(ctx, db)
		if err != nil {
			return err
		}
		if file != nil {
			return copyPages(ctx, file, unfinished)
		}
		if err := stores.CheckIntegrity(ctx, db.Driver); err != nil {
			return err
		}
		return copyEntries(ctx, db, unfinished)
	})
}

// fileToCopy returns the store if its pages can be copied as they are, and otherwise nil. The
// free pages of a file with an encrypted entity may have its records in clear, or under an old key.
func fileToCopy(ctx context.Context, db *core.DB) (*bolt.Store, error) {
	file, ok := db.Driver.(*bolt.Store)
	if !ok {
		return nil, nil
	}
	entities, err := catalog.All(ctx, db.Store)
	if err != nil || slices.ContainsFunc(entities, func(e *catalog.Entity) bool { return e.Encrypted }) {
		return nil, err
	}
	return file, nil
}

// WriteWith lets write make a file or a directory of the store, which gets the name path once it
// is complete. It refuses a damaged store, whose backup would come to replace the sound ones.
func WriteWith(ctx context.Context, db *core.DB, path string, write func(unfinished string) error) error {
	if err := db.CheckOpen(); err != nil {
		return err
	}
	if err := checkPath(path); err != nil {
		return err
	}
	return draft.Write(path, func(unfinished string) error {
		if err := integrity.CheckChecksums(ctx, db); err != nil {
			return err
		}
		return write(unfinished)
	})
}

// companionSuffixes end the names of the files that bbolt and SQLite stores make beside their own.
var companionSuffixes = []string{"-kvmap-log", "-wal", "-shm", "-journal"}

func checkPath(path string) error {
	if path == "" {
		return errs.New(errs.ErrInvalid, "the destination's path is empty")
	}
	scheme, _, found := strings.Cut(path, ":")
	if found && len(scheme) > 1 && !strings.ContainsAny(scheme, `/\`) {
		return errs.New(errs.ErrInvalid, "the destination is a URL, or would be opened as one: "+
			"give a plain path, such as ./NAME, or use copy for another kind of store")
	}
	for _, suffix := range companionSuffixes {
		if strings.HasSuffix(filepath.Clean(path), suffix) {
			return errs.New(errs.ErrInvalid, "a store would take %s for its own %s file: give another name", path, suffix)
		}
	}
	return nil
}

func checkFileName(path string) error {
	if path != "" && os.IsPathSeparator(path[len(path)-1]) {
		return errs.New(errs.ErrInvalid, "%s names a directory, and the backup is one file: add a name for it", path)
	}
	return nil
}

func copyPages(ctx context.Context, from *bolt.Store, path string) error {
	return writeFile(path, func(f *os.File) error { return from.Backup(ctx, f) })
}

// writeFile makes a file for its owner alone, and syncs it.
func writeFile(path string, fill func(*os.File) error) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(fill(f), f.Sync(), f.Close())
}
