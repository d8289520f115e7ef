package embeddedsuite_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/kvmap/kvmap/stores"
)

const (
	records = 100_000
	cities  = 1000
)

var catalogEntry = stores.Write{Space: "$catalog", Key: []byte("users")}

// insert returns what the mapper commits for n new records with three indexes.
func insert(first, n int) *stores.Batch {
	b := &stores.Batch{Checks: []stores.Check{{Kind: stores.Present, Space: catalogEntry.Space, Key: catalogEntry.Key}}}
	for id := first; id < first+n; id++ {
		key := number(id)
		email := fmt.Appendf(nil, "%08x@example.com", uint32(id)*2654435761)
		b.Checks = append(b.Checks,
			stores.Check{Kind: stores.Absent, Space: "users", Key: key},
			stores.Check{Kind: stores.Absent, Space: "users$1", Key: email})
		b.Writes = append(b.Writes,
			stores.Write{Space: "users", Key: key, Value: text[id*31%(len(text)-300):][:300]},
			stores.Write{Space: "users$1", Key: email, Value: key},
			stores.Write{Space: "users$2", Key: append(number(id*7%cities), key...)},
			stores.Write{Space: "users$3", Key: append(number(int(uint32(id)*40503)), key...)})
	}
	return b
}

var text = func() []byte {
	letters := make([]byte, 1<<20)
	for i := range letters {
		letters[i] = 'a' + byte(rand.N(26))
	}
	return letters
}()

func loaded(t testing.TB, scheme string, n int) stores.Store {
	s := open(t, newURL(t, scheme), stores.Options{})
	must(t, s.Commit(t.Context(), &stores.Batch{Writes: []stores.Write{catalogEntry}}))
	for id := 0; id < n; id += 1000 {
		must(t, s.Commit(t.Context(), insert(id, 1000)))
	}
	return s
}

func BenchmarkRead(b *testing.B) {
	ids := make([][]byte, records)
	for i := range ids {
		ids[i] = number(i)
	}
	keys := make([]stores.Key, records)
	for i, id := range rand.Perm(records) {
		keys[i] = stores.Key{Space: "users", Bytes: number(id)}
	}
	get := func(int, stores.Entry) error { return nil }
	scan := func(int, stores.Entry) (bool, error) { return true, nil }
	for _, scheme := range schemes {
		b.Run(scheme, func(b *testing.B) {
			s := loaded(b, scheme, records)
			ctx := b.Context()
			run := func(name string, read func() error) {
				b.Run(name, func(b *testing.B) {
					b.ReportAllocs()
					for b.Loop() {
						must(b, read())
					}
				})
			}
			getOne := func() error { return s.Get(ctx, keys[rand.N(records):][:1], get) }
			run("Get", getOne)
			run("Get100", func() error { return s.Get(ctx, keys[rand.N(records-100):][:100], get) })
			run("Scan100000", func() error {
				_, err := s.Scan(ctx, []stores.Range{{Space: "users"}}, scan)
				return err
			})
			run("Count100", func() error {
				city := rand.N(cities)
				_, err := s.Count(ctx, stores.Range{Space: "users$2", Start: ids[city], End: ids[city+1]})
				return err
			})
			b.Run("GetParallel", func(b *testing.B) {
				b.RunParallel(func(pb *testing.PB) {
					for pb.Next() {
						if err := getOne(); err != nil {
							b.Error(err)
						}
					}
				})
			})
		})
	}
}

func BenchmarkCommit(b *testing.B) {
	for _, scheme := range schemes {
		b.Run(scheme, func(b *testing.B) {
			b.Run("Load100000", func(b *testing.B) {
				for b.Loop() {
					must(b, loaded(b, scheme, records).Close())
				}
			})
			s := loaded(b, scheme, records)
			var next atomic.Int64
			next.Store(records)
			commit := func(b *testing.B, n int) {
				if err := s.Commit(b.Context(), insert(int(next.Add(int64(n)))-n, n)); err != nil {
					b.Error(err)
				}
			}
			for _, n := range []int{1, 1000} {
				b.Run(fmt.Sprint("Insert", n), func(b *testing.B) {
					for b.Loop() {
						commit(b, n)
					}
				})
			}
			b.Run("Writers64", func(b *testing.B) {
				b.SetParallelism(max(1, 64/runtime.GOMAXPROCS(0)))
				b.RunParallel(func(pb *testing.PB) {
					for pb.Next() {
						commit(b, 1)
					}
				})
			})
		})
	}
}
