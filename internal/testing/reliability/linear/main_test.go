package linear

import (
	"flag"
	"testing"

	"github.com/kvmap/kvmap/internal/boltlimits"
	"github.com/kvmap/kvmap/internal/testing/teststores"
)

var (
	long = flag.Bool("long", false, "check many more histories")
	seed = flag.Uint64("seed", 1, "the seed of the clients' requests")
)

func TestMain(m *testing.M) {
	boltlimits.Lower() // so that checkpoints run beside the clients
	teststores.Main(m, "mongos")
}

// byForm picks a size for the quick form or the long one.
func byForm(inQuick, inLong int) int {
	if *long {
		return inLong
	}
	return inQuick
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("seed %d: %v", *seed, err)
	}
}
