package scale

import (
	"cmp"
	"fmt"
	"testing"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
)

// BenchmarkBulk gives the cost for each record of the jobs that go over a whole
// store, in a row on one store. Run it with -benchtime 1x, at several -records.
func BenchmarkBulk(b *testing.B) {
	data := dataset(cmp.Or(*records, 100_000))
	for _, scheme := range []string{"bolt", "pebble"} {
		b.Run(fmt.Sprint(scheme, "/", data), func(b *testing.B) {
			for b.Loop() {
				store := newStore(b, scheme, b.TempDir())
				db := newDB(b, store)
				report := func(name string, job func()) {
					wall := b.Elapsed()
					cpu := cpuTime()
					job()
					b.ReportMetric((b.Elapsed()-wall).Seconds()*1e6/float64(data), name+"-µs")
					b.ReportMetric((cpuTime()-cpu).Seconds()*1e6/float64(data), name+"-cpu-µs")
				}
				report("import", func() {
					_, err := register[user](b, db).Import(b.Context(), data.users())
					ok(b, err)
				})
				report("verify", func() { verify(b, db) })
				report("copy", func() {
					ok(b, migrate.Copy(b.Context(), store, newStore(b, scheme, b.TempDir()), migrate.CopyOptions{}))
				})
				report("index", func() { register[user](b, db, mapper.Tag("Note", "index")) })
			}
		})
	}
}
