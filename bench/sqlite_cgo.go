//go:build cgo

package main

// With a C compiler, GORM gets its default driver, which is the faster one.
const (
	sqliteDriver   = "sqlite3"
	sqliteSettings = "?_journal_mode=WAL&_synchronous=FULL&_busy_timeout=10000&_cache_size=-1048576"
)
