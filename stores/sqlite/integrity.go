package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/kvmap/kvmap/stores"
)

// checkedStore is a store that is also a [stores.IntegrityChecker].
type checkedStore struct {
	stores.Store
	engine *engine
}

func (c checkedStore) CheckIntegrity(ctx context.Context, spaces ...string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return c.engine.readers.with(ctx, func(s *session) error {
		if len(spaces) == 0 {
			return s.checkTables(func(table string) bool {
				_, ours := c.engine.space(table)
				return ours
			})
		}
		for _, space := range spaces {
			if err := s.checkTable(c.engine.unquotedTable(space)); err != nil {
				return err
			}
		}
		return nil
	})
}

// checkTables checks the list of tables, that of free pages, and the chosen tables.
// A check of the whole file would need the application's collations and functions.
func (s *session) checkTables(chosen func(table string) bool) error {
	if err := s.checkTable("sqlite_schema"); err != nil {
		return err
	}
	tables, err := s.texts(listTables)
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
	err := s.prepared("SELECT * FROM pragma_integrity_check(?) LIMIT 1", func(stmt *sql.Stmt) error {
		return stmt.QueryRowContext(s.ctx, table).Scan(&verdict)
	})
	s.broken = s.ctx.Err() != nil // it may still be marked as interrupted
	if err != nil {
		return ignoreMissingTable(err)
	}
	if verdict == "ok" {
		return nil
	}
	return damaged(fmt.Errorf("table %s: %.200s", table, strings.Join(strings.Fields(verdict), " ")))
}
