package watchsuite_test

import (
	"context"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/kvmap/kvmap/mapper"
)

type customer struct {
	ID      int64 `kv:"key"`
	Name    string
	Email   string
	City    string
	Age     int
	Balance float64
	Joined  time.Time
}

func customers(b *testing.B, opts ...mapper.RegisterOption) *mapper.Collection[customer, int64] {
	db, err := mapper.Open(b.Context(), "bolt:"+filepath.Join(b.TempDir(), "store"))
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = db.Close() })
	c, err := mapper.Register[customer, int64](b.Context(), db, opts...)
	if err != nil {
		b.Fatal(err)
	}
	return c
}

// BenchmarkWriteWithChanges writes to two bolt files in turn, so that noise strikes both alike,
// and reports the time with the tag over that without.
func BenchmarkWriteWithChanges(b *testing.B) {
	indexes := []mapper.RegisterOption{mapper.Tag("City", "index"), mapper.Tag("Age", "index")}
	for _, load := range []struct {
		name    string
		batch   int
		keys    int64 // 0 inserts
		indexes []mapper.RegisterOption
	}{
		{"single/insert", 1, 0, nil},
		{"single/replace", 1, 100, nil},
		{"batch/insert", 1000, 0, nil},
		{"batch/replace", 1000, 20_000, nil},
		{"batch/insert-indexed", 1000, 0, indexes},
		{"batch/replace-indexed", 1000, 20_000, indexes},
	} {
		b.Run(load.name, func(b *testing.B) {
			var sides [2]*mapper.Collection[customer, int64]
			for i, tag := range []string{"entity=customers", "entity=customers,changes"} {
				sides[i] = customers(b, append(slices.Clip(load.indexes), mapper.Tag("_", tag))...)
			}
			records := make([]*customer, load.batch)
			var spent [2]time.Duration
			var written int64
			for b.Loop() {
				for i := range records {
					records[i] = newCustomer(written, load.keys)
					written++
				}
				for i, c := range sides {
					write := c.Put
					if load.keys == 0 {
						write = c.Insert
					}
					began := time.Now()
					if err := write(b.Context(), records...); err != nil {
						b.Fatal(err)
					}
					spent[i] += time.Since(began)
				}
			}
			b.ReportMetric(float64(spent[0])/float64(written), "plain-ns/record")
			b.ReportMetric(float64(spent[1])/float64(spent[0]), "ratio")
		})
	}
}

// newCustomer returns the nth record to write, among some number of keys, or with a new key for 0.
func newCustomer(n, keys int64) *customer {
	id := n
	if keys > 0 {
		id %= keys
	}
	cities := []string{"Prague", "Brno", "Ostrava"}
	return &customer{
		ID: id + 1, Name: "Ada Lovelace", Email: "ada.lovelace@example.com", City: cities[n%3],
		Age: int(n % 70), Balance: float64(n), Joined: time.Unix(1_700_000_000+n, 0),
	}
}

// BenchmarkCommitToWatch reports the median time from the return of a Put to its change, in one process.
func BenchmarkCommitToWatch(b *testing.B) {
	c := customers(b, mapper.Tag("_", "entity=customers,changes"))
	ctx, cancel := context.WithCancel(b.Context())
	arrivals := make(chan time.Time, 1)
	go func() {
		defer close(arrivals)
		for _, err := range c.Watch(ctx, "") {
			if err == nil {
				arrivals <- time.Now()
			}
		}
	}()
	var delays []time.Duration
	for b.Loop() {
		if err := c.Put(ctx, newCustomer(int64(len(delays)), 100)); err != nil {
			b.Fatal(err)
		}
		committed := time.Now()
		arrived, watching := <-arrivals
		if !watching {
			b.Fatal("Watch has ended")
		}
		delays = append(delays, max(arrived.Sub(committed), 0))
	}
	cancel()
	<-arrivals
	slices.Sort(delays)
	b.ReportMetric(float64(delays[len(delays)/2]), "median-ns")
	b.ReportMetric(float64(delays[len(delays)*99/100]), "p99-ns")
}
