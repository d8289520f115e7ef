//go:build !cgo

package main

import _ "modernc.org/sqlite" // the driver that needs no C compiler

const (
	sqliteDriver   = "sqlite"
	sqliteSettings = "?_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=busy_timeout(10000)" +
		"&_pragma=cache_size(-1048576)&_time_format=sqlite"
)
