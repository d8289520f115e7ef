// Package kvsuite tests package kv through its API, on every kind of store.
//
// The tests live here and not beside it because they import every driver.
// go mod tidy puts what the tests of an imported package need into a user's go.sum.
package kvsuite
