// Package servicesuite tests, on every store, what a service relies on to run: Backup,
// Ping and the kinds of error. It has only tests.
package servicesuite
