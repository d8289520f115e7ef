package embeddedsuite_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/kvmap/kvmap/stores"
)

// withAppends gives a batch from insert one log entry for each record.
func withAppends(b *stores.Batch) *stores.Batch {
	expires := time.Now().Add(7 * 24 * time.Hour).UnixMilli()
	for _, w := range b.Writes {
		if w.Space == "users" {
			b.Appends = append(b.Appends, stores.Append{Log: "users$log", Value: w.Value, Expires: expires})
		}
	}
	return b
}

// BenchmarkAppend takes turns between two stores, so that a busy machine slows both alike. Close
// is counted, since it does the work that the commits have put off.
func BenchmarkAppend(b *testing.B) {
	for _, scheme := range onDisk {
		for _, n := range []int{1, 1000} {
			b.Run(fmt.Sprint(scheme, "/Insert", n), func(b *testing.B) {
				plain := loaded(b, scheme, 0)
				logged := loaded(b, scheme, 0)
				var plainTime, loggedTime time.Duration
				measure := func(total *time.Duration, call func() error) {
					start := time.Now()
					must(b, call())
					*total += time.Since(start)
				}
				for id := 0; b.Loop(); id += n {
					batch := insert(id, n)
					measure(&plainTime, func() error { return plain.Commit(b.Context(), batch) })
					withAppends(batch)
					measure(&loggedTime, func() error { return logged.Commit(b.Context(), batch) })
				}
				measure(&plainTime, plain.Close)
				measure(&loggedTime, logged.Close)
				b.ReportMetric(float64(loggedTime)/float64(plainTime), "logged/plain")
			})
		}
	}
}
