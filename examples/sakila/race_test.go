//go:build race

package main

import (
	"cmp"
	"os"
)

// The example has one goroutine, and takes minutes on every store under the race
// detector. One store is enough there.
func init() { _ = os.Setenv("KVMAP_STORES", cmp.Or(os.Getenv("KVMAP_STORES"), "bolt")) }
