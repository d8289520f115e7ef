package follower

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/kvmap/kvmap/internal/boltlimits"
	"github.com/kvmap/kvmap/internal/testing/teststores"
)

var (
	long = flag.Bool("long", false, "inject many more faults")
	seed = flag.Uint64("seed", 1, "the seed of the writes and of the moments of faults")
)

func TestMain(m *testing.M) {
	encoded := os.Getenv(jobVariable)
	if encoded == "" {
		teststores.Main(m)
		return
	}
	var j job
	err := json.Unmarshal([]byte(encoded), &j)
	if err == nil {
		if !j.Stamping {
			boltlimits.Lower() // so that checkpoints run beside the work
		}
		err = j.run()
	}
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("seed %d: %v", *seed, err)
	}
}
