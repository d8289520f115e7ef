package sqlite

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/stores"
)

// Backup writes a consistent copy of the whole file that url names, with the
// application's own tables and their rowids, to a new file dst. Others may write
// meanwhile. If the pages of a store in the file are damaged, it is [stores.ErrCorrupt].
func Backup(ctx context.Context, url, dst string) error {
	dst, err := filepath.Abs(dst) // so that SQLite does not take it for a URI
	if err != nil {
		return err
	}
	if _, err := os.Lstat(dst); err == nil {
		return &fs.PathError{Op: "create", Path: dst, Err: fs.ErrExist}
	}
	return withIntactFile(ctx, url, true, func(s *session) error {
		if err := createFile(dst); err != nil {
			return err
		}
		if err := s.execInterruptible("VACUUM INTO ?", dst); err != nil {
			return errors.Join(err, os.Remove(dst))
		}
		return nil
	})
}

// Compact gives back the free pages of the file that url names. It is [Vacuum],
// but changes nothing and returns [stores.ErrInvalid] if that could renumber the
// rowids of one of the application's tables.
func Compact(ctx context.Context, url string) error {
	return withIntactFile(ctx, url, false, func(s *session) error {
		tables, err := s.queryStrings(listTablesWithHiddenRowidsSQL)
		if err != nil {
			return err
		}
		tables = slices.DeleteFunc(tables, isStoreTable)
		if len(tables) > 0 {
			return stores.Errorf(stores.ErrInvalid,
				"compacting in place may renumber the rowids of tables that are not kvmap's and have no INTEGER PRIMARY KEY (%.200s): "+
					"write a compact copy, which keeps them, or allow it with sqlite.Vacuum or compact --renumber-rowids",
				strings.Join(tables, ", "))
		}
		return s.vacuum()
	})
}

// listTablesWithHiddenRowidsSQL finds the tables with a rowid but no INTEGER PRIMARY KEY. In such a
// table, any other primary key has an index.
const listTablesWithHiddenRowidsSQL = `SELECT t.name FROM pragma_table_list AS t
	WHERE t.schema = 'main' AND t.type = 'table' AND NOT t.wr AND t.name NOT GLOB 'sqlite_*'
	AND (NOT EXISTS (SELECT 1 FROM pragma_table_info(t.name) WHERE pk)
		OR EXISTS (SELECT 1 FROM pragma_index_list(t.name) WHERE origin = 'pk'))
	ORDER BY t.name`

// Vacuum runs SQLite's VACUUM on the whole file that url names, which may renumber
// the rowids of tables without an INTEGER PRIMARY KEY. It waits for other connections
// as a commit does, and writers wait for it. If the pages of a store in the file are
// damaged, it changes nothing and is [stores.ErrCorrupt].
func Vacuum(ctx context.Context, url string) error {
	return withIntactFile(ctx, url, false, (*session).vacuum)
}

func (s *session) vacuum() error {
	if err := s.execInterruptible("VACUUM"); err != nil {
		return err
	}
	return retryWhileBusy(s.ctx, s.truncateWAL) // the file shrinks only now
}

// withIntactFile runs fn on a session of the file that url names, unless a store in it is damaged.
// Rewriting a damaged file would drop the rows that the damage hides, and all evidence of them.
func withIntactFile(ctx context.Context, url string, readOnly bool, fn func(*session) error) error {
	at, err := parseURL(ctx, url)
	if err != nil {
		return err
	}
	if _, err := os.Stat(at.path); err != nil {
		return err
	}
	db, err := at.openDB(readOnly)
	if err != nil {
		return err
	}
	err = newPool(db, 1, false).withSession(ctx, func(s *session) error {
		if err := s.checkWAL(); err != nil {
			return err
		}
		if err := s.checkTables(isStoreTable); err != nil {
			return err
		}
		return fn(s)
	})
	return errors.Join(err, db.Close())
}
