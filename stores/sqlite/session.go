package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
)

const (
	// maxStatements is the most prepared statements that a session keeps. Each space needs its own.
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
	// restore holds the statements that undo overridePragma when the session is closed.
	restore []string
}

// withStatement runs fn on the prepared form of a query, and again while the database is busy.
func (s *session) withStatement(query string, fn func(*sql.Stmt) error) error {
	err := retryWhileBusy(s.ctx, func() error {
		stmt, err := s.prepare(query)
		if err != nil {
			return err
		}
		return fn(stmt)
	})
	return classifyError(err)
}

// prepare returns a query's statement from the session's cache, or prepares it.
func (s *session) prepare(query string) (*sql.Stmt, error) {
	if stmt := s.statements[query]; stmt != nil {
		return stmt, nil
	}
	stmt, err := s.conn.PrepareContext(context.Background(), query)
	if err != nil {
		return nil, err
	}
	if len(s.statements) == maxStatements {
		s.closeStatements()
	}
	s.statements[query] = stmt
	return stmt, nil
}

// exec runs a short statement, and returns how many rows it changed.
func (s *session) exec(query string, args ...any) (changed int64, err error) {
	err = s.withStatement(query, func(stmt *sql.Stmt) error {
		result, err := stmt.Exec(args...)
		if err != nil {
			return err
		}
		changed, err = result.RowsAffected()
		return err
	})
	return changed, err
}

// execInterruptible runs a statement that the call's context can interrupt.
func (s *session) execInterruptible(query string, args ...any) error {
	return s.withStatement(query, func(stmt *sql.Stmt) error {
		_, err := stmt.ExecContext(s.ctx, args...)
		return err
	})
}

// queryRow reads the one row of a short query. If there is none, dest stays as it is.
func (s *session) queryRow(query string, args []any, dest ...any) error {
	return s.queryRows(query, args, dest, func() (bool, error) { return false, nil })
}

// queryRows reads each row into dest and calls visit, whose error it returns as it
// is. A missing table has no rows.
func (s *session) queryRows(query string, args, dest []any, visit func() (more bool, err error)) error {
	var rows *sql.Rows
	err := s.withStatement(query, func(stmt *sql.Stmt) (err error) {
		rows, err = stmt.Query(args...)
		return err
	})
	if err != nil {
		return ignoreMissingTable(err)
	}
	defer rows.Close()
	for n := 1; rows.Next(); n++ {
		if err := rows.Scan(dest...); err != nil {
			return corruptionError(err) // a column is not of the type that was written
		}
		if more, err := visit(); err != nil || !more {
			return err
		}
		if n%contextInterval == 0 && s.ctx.Err() != nil {
			return s.ctx.Err()
		}
	}
	return classifyError(rows.Err())
}

// queryStrings returns the one column of a query's rows.
func (s *session) queryStrings(query string) (all []string, err error) {
	var text string
	err = s.queryRows(query, nil, []any{&text}, func() (bool, error) {
		all = append(all, text)
		return true, nil
	})
	return all, err
}

// readPragma returns the value of a numeric pragma.
func (s *session) readPragma(pragma string) (value int64, err error) {
	err = s.queryRow("PRAGMA "+pragma, nil, &value)
	return value, err
}

// overridePragma sets a numeric pragma until the session is closed.
func (s *session) overridePragma(pragma string, value int64) error {
	was, err := s.readPragma(pragma)
	if err != nil || was == value {
		return err
	}
	s.restore = append(s.restore, fmt.Sprintf("PRAGMA %s = %d", pragma, was))
	_, err = s.exec(fmt.Sprintf("PRAGMA %s = %d", pragma, value))
	return err
}

// inReadTransaction runs fn in a transaction that only reads.
func (s *session) inReadTransaction(fn func() error) error {
	if _, err := s.exec("BEGIN"); err != nil {
		return err
	}
	defer s.rollBack()
	return fn()
}

// rollBack ends a transaction, even if the call's context has ended. If that fails, it discards the
// connection, which ends the transaction too.
func (s *session) rollBack() {
	s.ctx = context.Background()
	if _, err := s.exec("ROLLBACK"); err != nil && !hasMessage(err, "no transaction is active") {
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
