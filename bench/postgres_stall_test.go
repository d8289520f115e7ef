package main

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
)

// BenchmarkPostgresStall has 32 clients write with deadlines of 20 ms, and stalls the
// server for 200 ms. It reports the commits in the second before, and in each of the
// two seconds after.
func BenchmarkPostgresStall(b *testing.B) {
	const clients = 32
	proxy := servertest.NewProxy(b, servertest.New(b, servertest.Postgres))
	store := servertest.Open(b, proxy.URL(), stores.Options{})
	put := func(ctx context.Context, client int) error {
		write := stores.Write{Space: "users", Key: []byte(strconv.Itoa(client)), Value: make([]byte, 200)}
		return store.Commit(ctx, &stores.Batch{Writes: []stores.Write{write}})
	}

	// The connections are made before there are deadlines.
	var running sync.WaitGroup
	for client := range clients {
		running.Go(func() {
			for range 100 {
				if err := put(b.Context(), client); err != nil {
					b.Error(err)
				}
			}
		})
	}
	running.Wait()

	var commits atomic.Int64
	ctx, stop := context.WithCancel(b.Context())
	defer running.Wait()
	defer stop()
	for client := range clients {
		running.Go(func() {
			for ctx.Err() == nil {
				limited, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
				if put(limited, client) == nil {
					commits.Add(1)
				}
				cancel()
			}
		})
	}
	nextSecond := func() float64 {
		commits.Store(0)
		time.Sleep(time.Second)
		return float64(commits.Load())
	}
	for b.Loop() {
		b.ReportMetric(nextSecond(), "commits-before")
		proxy.Hang()
		time.Sleep(200 * time.Millisecond)
		proxy.Resume()
		b.ReportMetric(nextSecond(), "commits-1s-after")
		b.ReportMetric(nextSecond(), "commits-2s-after")
	}
}
