package span_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/kvmap/kvmap/internal/query/span"
)

func TestAMidpointLiesStrictlyBetweenItsKeys(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	randomKey := func() []byte {
		key := make([]byte, random.IntN(12))
		for i := range key {
			key[i] = []byte{0, 0, 1, 0xff}[random.IntN(4)]
		}
		return key
	}
	found := 0
	for range 10_000 {
		lo := randomKey()
		hi := randomKey()
		middle := span.Midpoint(lo, hi)
		if middle == nil {
			continue
		}
		found++
		if bytes.Compare(lo, middle) >= 0 || bytes.Compare(middle, hi) >= 0 {
			t.Fatalf("%x is not between %x and %x", middle, lo, hi)
		}
	}
	if found < 4000 {
		t.Errorf("only %d pairs had a midpoint", found)
	}
}
