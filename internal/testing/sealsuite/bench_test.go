package sealsuite_test

import (
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/kvmap/kvmap/stores"
)

func BenchmarkBolt(b *testing.B) {
	const records = 100_000
	for _, tags := range []string{"codec=msgpack", "encrypt", "compress"} {
		store, err := stores.Open(b.Context(), "bolt:"+filepath.Join(b.TempDir(), "db"), stores.Options{})
		ok(b, err)
		c := notes(b, store, tags, oldKey)
		batch := make([]*note, 1000)
		for loaded := 0; loaded < records; loaded += len(batch) {
			for i := range batch {
				batch[i] = &note{ID: int64(loaded + i + 1), Text: secret[:200]}
			}
			ok(b, c.Put(b.Context(), batch...))
		}
		run := func(name string, call func() error) {
			b.Run(name+"/"+tags, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if err := call(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
		run("get", func() error {
			_, err := c.Get(b.Context(), 1+rand.Int64N(records))
			return err
		})
		run("scan", func() error {
			_, err := c.Where().Limit(len(batch)).List(b.Context())
			return err
		})
		run("put", func() error { return c.Put(b.Context(), batch[0]) })
		run("batch", func() error { return c.Put(b.Context(), batch...) })
		ok(b, store.Close())
	}
}
