package cache

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/memory"
)

const benchKeys, benchValue = 10_000, 200

// readInParallel gets n keys a call, on every core. Compare runs with -cpu 1,2,4.
func readInParallel(b *testing.B, s stores.Store, keys []stores.Key, n int) {
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for i := rand.IntN(len(keys) - n); pb.Next(); i = (i + n) % (len(keys) - n) {
			if err := s.Get(b.Context(), keys[i:i+n], ignore); err != nil {
				b.Error(err)
			}
		}
	})
}

func BenchmarkGet(b *testing.B) {
	for _, n := range []int{1, 100} {
		for _, c := range []struct {
			name     string
			maxBytes int64
			maxStale time.Duration
		}{
			{"hit", ample, 0}, {"hit with maxStale", ample, time.Hour}, {"mostly miss", 100 * benchValue, 0},
		} {
			b.Run(fmt.Sprint(c.name, "/", n), func(b *testing.B) {
				s := open(b, memory.New(), c.maxBytes, c.maxStale)
				keys := putUsers(b, s, benchKeys, benchValue)
				get(b, s, keys...)
				readInParallel(b, s, keys, n)
			})
		}
		b.Run(fmt.Sprint("uncached/", n), func(b *testing.B) {
			s := memory.New()
			defer s.Close()
			readInParallel(b, s, putUsers(b, s, benchKeys, benchValue), n)
		})
	}
}

func BenchmarkWriteThenRead(b *testing.B) {
	s := open(b, memory.New(), ample, 0)
	batch := writing(ada, "v")
	keys := []stores.Key{ada}
	b.ReportAllocs()
	for b.Loop() {
		check(b, s.Commit(b.Context(), batch))
		check(b, s.Get(b.Context(), keys, ignore))
	}
}
