package storetest_test

import (
	"testing"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/memory"
	"github.com/kvmap/kvmap/stores/storetest"
)

// In a driver's package, this function is TestConformance.
func ExampleRun() {
	_ = func(t *testing.T) {
		storetest.Run(t, func(*testing.T) stores.Store { return memory.New() })
	}
}
