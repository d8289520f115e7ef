// Package watchsuite tests the tag changes, Watch and Position through package mapper, on
// every kind of store.
package watchsuite
