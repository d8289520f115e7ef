//go:build !cgo

package main

import (
	"net/url"

	_ "modernc.org/sqlite" // the driver that needs no C compiler
)

const sqliteDriver = "sqlite"

var sqliteSettings = "?" + url.Values{"_pragma": sqlitePragmas, "_time_format": {"sqlite"}}.Encode()
