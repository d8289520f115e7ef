package bolt_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/kvmap/kvmap/stores"
)

func TestACountEndsWhereItsRangeDoes(t *testing.T) {
	const n = 600 // many leaves
	batch := entries(0, n)
	for i := 0; i < n; i += 97 {
		batch.Writes[i].Expires = time.Now().Add(time.Hour).UnixMilli()
	}
	path := tempPath(t)
	s := open(t, path)
	must(t, s.Commit(t.Context(), batch))
	must(t, s.Close())

	s = open(t, path)
	random := rand.New(rand.NewPCG(1, 2))
	for end := range n + 2 {
		start := random.IntN(end + 1)
		for suffix, included := range map[string]int{"": 0, "+": 1} { // the end is a key, or lies just after one
			r := stores.Range{Space: "s", Start: fmt.Appendf(nil, "%08d", start), End: fmt.Appendf(nil, "%08d%s", end, suffix)}
			want := min(end+included, n) - min(start, n)
			if got, err := s.Count(t.Context(), r); got != want || err != nil {
				t.Fatalf("from %s to %s: counted %d, %v, want %d", r.Start, r.End, got, err, want)
			}
		}
	}
}
