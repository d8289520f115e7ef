package memory_test

import (
	"testing"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/memory"
	"github.com/kvmap/kvmap/stores/storetest"
)

func TestConformance(t *testing.T) {
	storetest.Run(t, func(*testing.T) stores.Store { return memory.New() })
}
