package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/dirsync"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// A new store is filled as a draft, in a folder whose name is its own with
// draftMark and a number. To fill it in place and delete it after a failure
// could delete what another process has written to it meanwhile.
const draftMark = ".kvmap-draft-"

// fileURL is the URL of a store that is a file or a folder, taken apart.
type fileURL struct{ scheme, path, query string }

var (
	fileScheme = regexp.MustCompile(`^(?i:bolt|pebble|sqlite):(//)?`)
	anyScheme  = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]+:`)
)

func parseFileURL(url string) (f fileURL, isFile bool) {
	f.scheme = fileScheme.FindString(url)
	f.path = url[len(f.scheme):]
	if i := strings.Index(f.path, "?"); i >= 0 && strings.HasPrefix(strings.ToLower(f.scheme), "sqlite") {
		f.query = f.path[i:]
		f.path = f.path[:i]
	}
	if strings.HasPrefix(strings.ToLower(f.scheme), "pebble") {
		f.path = strings.TrimRight(filepath.FromSlash(f.path), string(filepath.Separator))
	}
	return f, f.scheme != "" || !anyScheme.MatchString(url)
}

// free reports whether the store's folder exists, and nothing has its name.
func (f fileURL) free() bool {
	_, err := os.Lstat(f.path)
	if !errors.Is(err, fs.ErrNotExist) {
		return false
	}
	_, err = os.Stat(filepath.Dir(f.path))
	return err == nil
}

// hasOrphanedLog reports whether a deleted SQLite file has left its log. SQLite
// discards that beside an empty file, but would apply it to a finished draft.
func (f fileURL) hasOrphanedLog() bool {
	return slices.ContainsFunc([]string{"-wal", "-journal"}, func(suffix string) bool {
		info, err := os.Stat(f.path + suffix)
		return err == nil && info.Size() > 0
	})
}

// drafts returns the folders of the store's drafts.
func (f fileURL) drafts() (paths []string) {
	pattern := regexp.MustCompile("^" + regexp.QuoteMeta(strings.ToValidUTF8(filepath.Base(f.path), "\uFFFD")+draftMark) + `\d+$`)
	entries, _ := os.ReadDir(filepath.Dir(f.path)) // a folder that cannot be listed shows none
	for _, e := range entries {
		if e.IsDir() && pattern.MatchString(e.Name()) {
			paths = append(paths, filepath.Join(filepath.Dir(f.path), e.Name()))
		}
	}
	return paths
}

// withDestination opens a store to write, and creates one that is missing. A new
// file or folder gets its name only if fill succeeds.
func withDestination(ctx context.Context, url string, fill func(stores.Store) error) error {
	f, isFile := parseFileURL(url)
	if !isFile || f.path == "" || !f.free() || f.hasOrphanedLog() {
		return withURL(ctx, url, writing, fill)
	}
	// Only a URL that the driver takes gets as far as the missing file.
	err := withURL(ctx, url, reading, func(stores.Store) error { return nil })
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	stale := f.drafts()
	folder, err := os.MkdirTemp(filepath.Dir(f.path), filepath.Base(f.path)+draftMark)
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	for _, other := range stale {
		discardDraft(other, folder)
	}
	draft := filepath.Join(folder, "store")
	if err := withURL(ctx, f.scheme+draft+f.query, writing, fill); err != nil {
		return err
	}
	return publishDraft(draft, f)
}

// discardDraft frees the room that a killed run has taken, as far as it can. It moves
// the draft away first, so that a run which is still alive cannot publish half of it.
func discardDraft(draft, own string) {
	moved := filepath.Join(own, filepath.Base(draft))
	if os.Rename(draft, moved) == nil {
		_ = os.RemoveAll(moved)
	}
}

func publishDraft(draft string, f fileURL) error {
	if _, err := os.Lstat(draft + "-wal"); err == nil {
		return errors.New("SQLite could not move its log into the new file, so no store was made: make room, and run the command again")
	}
	// A link cannot replace a file, but folders and some file systems have none.
	err := os.Link(draft, f.path)
	if err != nil && f.free() {
		err = os.Rename(draft, f.path)
	}
	if err != nil {
		return errs.New(errs.ErrConflict, "nothing was written to %s, which another process may be creating too: run the command again (%v)", f.path, err)
	}
	return dirsync.Parent(f.path)
}
