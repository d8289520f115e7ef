package txn

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kvmap/kvmap/stores"
)

// randomKey returns keys that are often equal, or the start of each other.
func randomKey(random *rand.Rand, prefix []byte) []byte {
	key := slices.Clone(prefix)
	for range 1 + random.IntN(5) {
		key = append(key, []byte{0, 1, 7, 0xff}[random.IntN(4)])
	}
	return key
}

func randomCheck(random *rand.Rand, prefix []byte) stores.Check {
	check := stores.Check{Kind: stores.Unchanged, Space: "s", Key: randomKey(random, prefix)}
	if random.IntN(20) > 0 {
		return check
	}
	check.Kind = stores.RangeUnchanged
	if random.IntN(10) > 0 {
		check.End = randomKey(random, prefix)
	}
	return check
}

func failedByWriteOf(key []byte) func(stores.Check) bool {
	return func(c stores.Check) bool {
		if c.Kind == stores.RangeUnchanged {
			return stores.Within(key, c.Key, c.End)
		}
		return bytes.Equal(key, c.Key)
	}
}

func TestAKeySetCoversExactlyWhatWasReadAndItsCoarseFormNoLess(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	prefixes := [][]byte{nil, bytes.Repeat([]byte{'a'}, maxCoarseBound-2), bytes.Repeat([]byte{0xff}, maxCoarseBound)}
	for round := range 300 {
		prefix := prefixes[round%len(prefixes)]
		checks := make([]stores.Check, 1+round)
		for i := range checks {
			checks[i] = randomCheck(random, prefix)
		}
		reads := readsOf(checks[:round/2]...).union(readsOf(checks[round/2:]...))
		coarse := keySet{}
		for space, spans := range reads {
			coarse[space] = coarsen(spans)
		}
		if len(coarse["s"]) > maxCoarseSpans {
			t.Fatalf("%d spans are left", len(coarse["s"]))
		}
		for range 50 {
			key := randomKey(random, prefix)
			writes := writesOf(&stores.Batch{Writes: []stores.Write{{Space: "s", Key: key}, {Space: "other", Key: checks[0].Key}}})
			want := slices.ContainsFunc(checks, failedByWriteOf(key))
			if writes.overlaps(reads) != want || want && !writes.overlaps(coarse) {
				t.Fatalf("round %d, key %x: want an overlap: %t", round, key, want)
			}
		}
	}
}
