// Package mattn tests the SQLite store in a program that also links
// github.com/mattn/go-sqlite3, as one that uses GORM does. It is a package of its
// own because linking that driver changes what a URL needs. Its tests need cgo.
package mattn
