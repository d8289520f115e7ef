package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
)

const (
	// maxStatements bounds the memory of a session that meets very many spaces.
	maxStatements = 512
	// contextInterval is how many rows are read between looks at the context.
	contextInterval = 256
)

// session is a connection with its prepared statements. Short statements run
// without the caller's context, since watching one costs a goroutine each time.
type session struct {
	ctx        context.Context // of the call under way
	conn       *sql.Conn
	statements map[string]*sql.Stmt
	broken     bool // the connection must not be used again
	// restore has the statements that give the connection its owner's settings back.
	restore []string
}

// prepared runs fn on a statement, and again while the database is busy.
func (s *session) prepared(query string, fn func(*sql.Stmt) error) error {
	return describe(whileBusy(s.ctx, func() (err error) {
		stmt := s.statements[query]
		if stmt == nil {
			if stmt, err = s.conn.PrepareContext(context.Background(), query); err != nil {
				return err
			}
			if len(s.statements) == maxStatements {
				s.closeStatements()
			}
			s.statements[query] = stmt
		}
		return fn(stmt)
	}))
}

func (s *session) exec(query string, args ...any) (changed int64, err error) {
	err = s.prepared(query, func(stmt *sql.Stmt) error {
		result, err := stmt.Exec(args...)
		if err == nil {
			changed, err = result.RowsAffected()
		}
		return err
	})
	return changed, err
}

// execLong runs a statement that the call's context can interrupt.
func (s *session) execLong(query string, args ...any) error {
	return s.prepared(query, func(stmt *sql.Stmt) error {
		_, err := stmt.ExecContext(s.ctx, args...)
		return err
	})
}

// row reads the one row of a short query. If there is none, dest stays as it is.
func (s *session) row(query string, args []any, dest ...any) error {
	return s.rows(query, args, dest, func() (bool, error) { return false, nil })
}

// rows reads each row into dest and calls visit, whose error it returns as it
// is. A missing table has no rows.
func (s *session) rows(query string, args, dest []any, visit func() (more bool, err error)) error {
	var rows *sql.Rows
	err := s.prepared(query, func(stmt *sql.Stmt) (err error) {
		rows, err = stmt.Query(args...)
		return err
	})
	if err != nil {
		return ignoreMissingTable(err)
	}
	defer rows.Close()
	for n := 1; rows.Next(); n++ {
		if err := rows.Scan(dest...); err != nil {
			return damaged(err) // a column is not of the type that was written
		}
		if more, err := visit(); err != nil || !more {
			return err
		}
		if n%contextInterval == 0 && s.ctx.Err() != nil {
			return s.ctx.Err()
		}
	}
	return describe(rows.Err())
}

// texts returns the one column of a query's rows.
func (s *session) texts(query string) (all []string, err error) {
	var text string
	err = s.rows(query, nil, []any{&text}, func() (bool, error) {
		all = append(all, text)
		return true, nil
	})
	return all, err
}

// setting returns the value of a numeric pragma.
func (s *session) setting(pragma string) (value int64, err error) {
	err = s.row("PRAGMA "+pragma, nil, &value)
	return value, err
}

// override sets a numeric pragma until the session is closed.
func (s *session) override(pragma string, value int64) error {
	was, err := s.setting(pragma)
	if err != nil || was == value {
		return err
	}
	s.restore = append(s.restore, fmt.Sprintf("PRAGMA %s = %d", pragma, was))
	_, err = s.exec(fmt.Sprintf("PRAGMA %s = %d", pragma, value))
	return err
}

// snapshot runs fn in a transaction that only reads.
func (s *session) snapshot(fn func() error) error {
	if _, err := s.exec("BEGIN"); err != nil {
		return err
	}
	defer s.rollBack()
	return fn()
}

// rollBack ends a transaction, even if the call's context has. Where that fails,
// closing the connection does it.
func (s *session) rollBack() {
	s.ctx = context.Background()
	if _, err := s.exec("ROLLBACK"); err != nil && !says(err, "no transaction is active") {
		s.discard()
	}
}

// discard keeps the connection from being used again, by anyone.
func (s *session) discard() {
	s.broken = true
	_ = s.conn.Raw(func(any) error { return driver.ErrBadConn }) // how database/sql is told
}

func (s *session) closeStatements() {
	for _, stmt := range s.statements {
		_ = stmt.Close() // reports only the statement's last failure, again
	}
	clear(s.statements)
}

func (s *session) close() error {
	s.closeStatements()
	for _, statement := range s.restore {
		if _, err := s.conn.ExecContext(context.Background(), statement); err != nil {
			s.discard()
		}
	}
	if err := s.conn.Close(); !errors.Is(err, sql.ErrConnDone) {
		return err
	}
	return nil
}
