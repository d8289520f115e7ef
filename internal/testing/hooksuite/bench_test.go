package hooksuite_test

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/kvmap/kvmap/mapper"
)

type profile struct {
	_     struct{} `kv:"entity=profiles"`
	ID    int64    `kv:"key"`
	Name  string
	Email string
	City  string
	Age   int
	Tags  []string
}

// BenchmarkHook compares writes on bbolt with and without a hook that does nothing. An
// entity without an index is the worst case, since only the hook makes it read the old record.
func BenchmarkHook(b *testing.B) {
	for _, write := range []string{"insert", "replace"} {
		for _, size := range []int{1, 1000} {
			for _, indexed := range []bool{false, true} {
				b.Run(fmt.Sprintf("%s/batch=%d/indexed=%t", write, size, indexed), func(b *testing.B) {
					plain := newTimedPut(b, openProfiles(b, indexed, false), write == "replace")
					hooked := newTimedPut(b, openProfiles(b, indexed, true), write == "replace")
					var without, with []time.Duration
					for b.Loop() { // in turn, so that a busy machine slows both alike
						without = append(without, plain(size))
						with = append(with, hooked(size))
					}
					b.ReportMetric(0, "ns/op")
					b.ReportMetric(median(without), "plain-ns")
					b.ReportMetric(median(with), "hooked-ns")
					b.ReportMetric(median(with)/median(without), "ratio")
				})
			}
		}
	}
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return float64(times[len(times)/2])
}

func openProfiles(b *testing.B, indexed, hooked bool) *mapper.Collection[profile, int64] {
	db, err := mapper.Open(b.Context(), "bolt:"+filepath.Join(b.TempDir(), "db"))
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = db.Close() })
	var opts []mapper.RegisterOption
	if indexed {
		opts = append(opts, mapper.Tag("Email", "unique"), mapper.Tag("Age", "index"))
	}
	profiles, err := mapper.Register[profile, int64](b.Context(), db, opts...)
	if err != nil {
		b.Fatal(err)
	}
	if hooked {
		profiles.OnWrite(func(context.Context, *profile, *profile) error { return nil })
	}
	return profiles
}

// newTimedPut fills a collection, and returns a function that times one more Put of n records.
func newTimedPut(b *testing.B, profiles *mapper.Collection[profile, int64], replace bool) func(n int) time.Duration {
	const stored = 20_000
	written := 0
	put := func(n int) time.Duration {
		batch := make([]*profile, n)
		for i := range batch {
			id := written
			if replace {
				id %= stored
			}
			batch[i] = &profile{
				ID: int64(id + 1), Name: "Ada Lovelace", Email: fmt.Sprint(id, "@example.com"),
				City: "London", Age: written % 97, Tags: []string{"maths", "engines"},
			}
			written++
		}
		start := time.Now()
		if err := profiles.Put(b.Context(), batch...); err != nil {
			b.Fatal(err)
		}
		return time.Since(start)
	}
	for written < stored {
		put(1000)
	}
	return put
}
