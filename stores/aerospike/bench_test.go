package aerospike_test

import (
	"context"
	"strings"
	"testing"
	"time"

	as "github.com/aerospike/aerospike-client-go/v8"
)

func BenchmarkGet(b *testing.B) { benchmarkGets(b, 1) }

func BenchmarkBulkGet(b *testing.B) { benchmarkGets(b, 100) }

// benchmarkGets takes turns between the store and the raw client, so that other
// load falls on both, and reports their ratio. Both start from the user's keys.
func benchmarkGets(b *testing.B, n int) {
	s := connect(b)
	store := s.empty(b)
	keys := fill(b, store, n, strings.Repeat("v", 200))
	raw := func() (err error) {
		located := make([]*as.Key, n)
		for i := range located {
			located[i], _ = as.NewKey(s.namespace, prefix+"/users", i)
		}
		if n == 1 {
			return errorOf(s.Get(nil, located[0], "value"))
		}
		return errorOf(s.BatchGet(nil, located, "value"))
	}
	must(b, errorOf(s.WarmUp(2)))
	for name, ctx := range map[string]context.Context{"background": context.Background(), "cancellable": b.Context()} {
		b.Run(name, func(b *testing.B) {
			const turn = 50
			var spent [2]time.Duration
			for b.Loop() {
				for i, read := range []func() error{raw, func() error { return errorOf(countFound(ctx, store, keys)) }} {
					start := time.Now()
					for range turn {
						if err := read(); err != nil {
							b.Fatal(err)
						}
					}
					spent[i] += time.Since(start)
				}
			}
			b.ReportMetric(float64(spent[0])/float64(turn*b.N), "raw-ns/op")
			b.ReportMetric(float64(spent[1])/float64(turn*b.N), "ns/op")
			b.ReportMetric(float64(spent[1])/float64(spent[0]), "x-raw")
		})
	}
}
