//go:build cgo

package main

import (
	"database/sql"

	"github.com/mattn/go-sqlite3"
)

// With a C compiler, GORM gets its default driver, which is the faster one. Its URL lacks some
// of the settings, so a hook applies them. database/sql never shares a connection, which
// therefore needs no mutex.
const (
	sqliteDriver   = "mattn/go-sqlite3"
	sqliteSettings = "?_mutex=no"
)

func init() {
	sql.Register(sqliteDriver, &sqlite3.SQLiteDriver{ConnectHook: func(conn *sqlite3.SQLiteConn) error {
		return each(sqlitePragmas, func(pragma string) error {
			_, err := conn.Exec("PRAGMA "+pragma, nil)
			return err
		})
	}})
}
