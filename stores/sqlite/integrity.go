package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/kvmap/kvmap/stores"
)

// checkedStore is a store that is also a [stores.IntegrityChecker].
type checkedStore struct {
	stores.Store
	engine *engine
}

// CheckIntegrity checks the tables of the given spaces. With none, it checks all of the store's,
// and also reports commits that were lost from the WAL.
func (c checkedStore) CheckIntegrity(ctx context.Context, spaces ...string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return c.engine.readers.withSession(ctx, func(s *session) error {
		if len(spaces) == 0 && c.engine.lostCommits {
			return errLostCommits
		}
		if len(spaces) == 0 {
			return s.checkTables(func(table string) bool {
				_, ours := c.engine.space(table)
				return ours
			})
		}
		if err := s.checkTable(schemaTable); err != nil {
			return err
		}
		for _, space := range spaces {
			if err := s.checkTable(c.engine.unquotedTable(space)); err != nil {
				return err
			}
		}
		return nil
	})
}

// detectLostCommits logs and remembers damage to the WAL. It must run before the store's first
// write, which would overwrite the evidence.
//
// It does not refuse the file. If the application's own connections sync less often than the
// store's, a power cut leaves the same evidence although none of the store's commits is lost.
func (e *engine) detectLostCommits(s *session) error {
	err := s.checkWAL()
	if !errors.Is(err, errLostCommits) {
		return err
	}
	e.lostCommits = true
	path, err := s.walPath()
	slog.Warn("kvmap: an SQLite database has lost commits", "path", path, "error", errLostCommits)
	return err
}

// schemaTable is the table that lists all others. Checking it also checks the list of free pages.
const schemaTable = "sqlite_schema"

// checkTables checks the list of tables, that of free pages, and the chosen tables.
// A check of the whole file would need the application's collations and functions.
func (s *session) checkTables(chosen func(table string) bool) error {
	if err := s.checkTable(schemaTable); err != nil {
		return err
	}
	tables, err := s.queryStrings(listTablesSQL)
	if err != nil {
		return err
	}
	for _, table := range tables {
		if !chosen(table) {
			continue
		}
		if err := s.checkTable(table); err != nil {
			return err
		}
	}
	return nil
}

// checkTable checks a table's pages, and that its indexes have the same rows.
func (s *session) checkTable(table string) error {
	var verdict string
	err := s.withStatement("SELECT * FROM pragma_integrity_check(?) LIMIT 1", func(stmt *sql.Stmt) error {
		return stmt.QueryRowContext(s.ctx, table).Scan(&verdict)
	})
	s.broken = s.ctx.Err() != nil // it may still be marked as interrupted
	if err != nil {
		return ignoreMissingTable(err)
	}
	if verdict == "ok" {
		return nil
	}
	return corruptionError(fmt.Errorf("table %s: %.200s", table, strings.Join(strings.Fields(verdict), " ")))
}
