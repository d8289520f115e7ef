// Package differential has tests that put random queries to kvmap and to SQLite, on the same
// random records, and compare the results. Each round has its own random indexes.
package differential
