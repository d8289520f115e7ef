package crash

import (
	"flag"
	"hash/fnv"
	"math/rand/v2"
	"testing"
)

var (
	long = flag.Bool("long", false, "run the long form")
	seed = flag.Uint64("seed", 1, "seed of the choice of moments")
)

// Rounds returns quick, or with the flag -long, many.
func Rounds(quick, many int) int {
	if *long {
		return many
	}
	return quick
}

// Random returns a source of its own for a test, seeded by the flag -seed. The seed
// fixes the steps at which runs are interrupted, but the scheduler still decides what
// else is under way by then.
func Random(t *testing.T) *rand.Rand {
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("-seed %d", *seed)
		}
	})
	name := fnv.New64a()
	name.Write([]byte(t.Name()))
	return rand.New(rand.NewPCG(*seed, name.Sum64()))
}
