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
	key := func(i int) []byte { return fmt.Appendf(nil, "%08d%04d", i/50, i%50) }
	for i := range batch.Writes {
		batch.Writes[i].Key = append(key(i), '-')
	}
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
		for suffix, included := range map[string]int{"": 0, "-": 0, "z": 1, "-and more": 1} {
			r := stores.Range{Space: "s", Start: key(start), End: append(key(end), suffix...)}
			want := min(end+included, n) - min(start, n)
			if got, err := s.Count(t.Context(), r); got != want || err != nil {
				t.Fatalf("from %s to %s: counted %d, %v, want %d", r.Start, r.End, got, err, want)
			}
		}
	}
}
