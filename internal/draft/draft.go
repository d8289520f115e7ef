// Package draft makes a file or a directory that gets its name only once it is complete.
// To fill it in place and delete it after a failure could delete what another process
// has written to it meanwhile.
package draft

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/kvmap/kvmap/internal/dirsync"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores/bolt"
)

// A draft lies in a directory whose name is the final one, with mark and a number.
const mark = ".kvmap-draft-"

// Write lets fill make a file or a directory, and gives that the name path if it
// succeeds. It deletes the drafts that earlier calls have left.
func Write(path string, fill func(draft string) error) error {
	path = filepath.Clean(path)
	if err := CheckFree(path); err != nil {
		return err
	}
	stale := Left(path)
	dir, err := os.MkdirTemp(filepath.Dir(path), filepath.Base(path)+mark)
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	for _, other := range stale {
		discard(other, dir)
	}
	draft := filepath.Join(dir, "store")
	if err := fill(draft); err != nil {
		return err
	}
	return publish(draft, path)
}

// CheckFree returns why Write would refuse a path.
func CheckFree(path string) error {
	path = filepath.Clean(path)
	_, err := os.Lstat(path)
	if err == nil {
		return errs.New(errs.ErrExists, "%s exists already: remove it, or give another name", path)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// SQLite discards a log beside an empty file, but would apply it to a finished draft.
	for _, log := range []string{path + "-wal", path + "-journal"} {
		if isFileWithData(log) {
			return errs.New(errs.ErrExists, "%s is the log of an earlier SQLite file, and would corrupt the new one: "+
				"move it to where that file went, remove it, or give another name", log)
		}
	}
	if err := bolt.CheckNoLog(path); err != nil {
		return err
	}
	_, err = os.Stat(filepath.Dir(path))
	return err
}

func isFileWithData(path string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	return info.Mode().IsRegular() && info.Size() > 0
}

// Left returns the directories of a path's drafts, whose writers may be alive or not.
func Left(path string) []string {
	path = filepath.Clean(path)
	entries, _ := os.ReadDir(filepath.Dir(path)) // a directory that cannot be listed shows none
	var drafts []string
	for _, e := range entries {
		number, found := strings.CutPrefix(e.Name(), filepath.Base(path)+mark)
		if !found || !e.IsDir() {
			continue
		}
		if _, err := strconv.ParseUint(number, 10, 64); err != nil {
			continue
		}
		drafts = append(drafts, filepath.Join(filepath.Dir(path), e.Name()))
	}
	return drafts
}

// discard frees the room that a killed writer has taken, as far as it can. It moves
// the draft away first, so that a writer which is still alive cannot publish half of it.
func discard(draft, own string) {
	moved := filepath.Join(own, filepath.Base(draft))
	if os.Rename(draft, moved) == nil {
		_ = os.RemoveAll(moved)
	}
}

// publish gives a draft its final name, unless something has that by now.
func publish(draft, path string) error {
	if _, err := os.Lstat(draft + "-wal"); err == nil {
		return errors.New("SQLite could not move its log into the new file, so no store was made: make room, and run the command again")
	}
	// A link cannot replace a file, but directories and some file systems have none.
	err := os.Link(draft, path)
	if err != nil && CheckFree(path) == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		return errs.New(errs.ErrConflict, "nothing was written to %s, which another process may be creating too: run the command again (%v)", path, err)
	}
	return dirsync.Parent(path)
}
