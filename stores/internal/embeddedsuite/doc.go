// Package embeddedsuite tests package embedded through the drivers that are built on it.
//
// The tests live here and not beside it because they import Pebble. go mod tidy puts what
// the tests of an imported package need into a user's go.sum, and the mapper imports embedded.
package embeddedsuite
