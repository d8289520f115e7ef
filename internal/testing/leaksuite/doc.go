// Package leaksuite writes marked values to an encrypted entity, on every kind of store, and
// searches for the marks in all that kvmap stores, sends or reports.
package leaksuite
