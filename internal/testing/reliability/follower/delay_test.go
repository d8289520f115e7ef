package follower

import (
	"bufio"
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/mapper"
)

// stamp is when a Put was called and when it returned, in Unix nanoseconds.
type stamp struct{ called, returned int64 }

// stampedPut first pauses, so that the follower is waiting, and at any phase of a poll.
func stampedPut(ctx context.Context, to *source) (stamp, error) {
	time.Sleep(2*time.Millisecond + rand.N(15*time.Millisecond))
	it := &item{ID: 1, Note: fmt.Sprint(rand.Uint64())}
	called := time.Now().UnixNano()
	err := to.items.Put(ctx, it)
	return stamp{called: called, returned: time.Now().UnixNano()}, err
}

// stampOnRequest makes a Put for each line of input, and prints its stamp.
func stampOnRequest(ctx context.Context, url string) error {
	to, err := openSource(ctx, url, unwrapped)
	if err != nil {
		return err
	}
	for requests := bufio.NewScanner(os.Stdin); requests.Scan(); {
		s, err := stampedPut(ctx, to)
		if err != nil {
			return err
		}
		fmt.Println(s.called, s.returned)
	}
	return to.db.Close()
}

// BenchmarkWatchDelay reports how long after a Put returns, and after it is called, a waiting
// Watch yields its change. The first can be negative: a follower may hear before the writer does.
func BenchmarkWatchDelay(b *testing.B) {
	file := func(b *testing.B, scheme string) string { return scheme + ":" + filepath.Join(b.TempDir(), "store") }
	for _, scheme := range []string{"bolt", "pebble", "sqlite"} {
		b.Run("OneProcess/"+scheme, func(b *testing.B) {
			from := openForBenchmark(b, file(b, scheme))
			measureDelay(b, from, func() (stamp, error) { return stampedPut(b.Context(), from) })
		})
	}
	b.Run("TwoProcesses/sqlite", func(b *testing.B) { measureAcrossProcesses(b, file(b, "sqlite")) })
	for _, engine := range []*servertest.Engine{servertest.Postgres, servertest.Redis, servertest.Etcd} {
		b.Run("TwoProcesses/"+engine.String(), func(b *testing.B) { measureAcrossProcesses(b, servertest.Shared(b, engine).URL()) })
	}
}

func openForBenchmark(b *testing.B, url string) *source {
	from, err := openSource(b.Context(), url, unwrapped)
	must(b, err)
	b.Cleanup(func() { must(b, from.db.Close()) })
	return from
}

func measureAcrossProcesses(b *testing.B, url string) {
	from := openForBenchmark(b, url)
	cmd, requests := command(b, job{URL: url, Stamping: true})
	cmd.Stderr = os.Stderr
	output, err := cmd.StdoutPipe()
	must(b, err)
	must(b, cmd.Start())
	b.Cleanup(func() { _ = cmd.Wait() }) // the end of the benchmark's context kills it
	replies := bufio.NewReader(output)
	measureDelay(b, from, func() (s stamp, err error) {
		if _, err := fmt.Fprintln(requests); err != nil {
			return s, err
		}
		_, err = fmt.Fscanln(replies, &s.called, &s.returned)
		return s, err
	})
}

func measureDelay(b *testing.B, from *source, put func() (stamp, error)) {
	position, err := from.items.Position(b.Context())
	must(b, err)
	ctx, cancel := context.WithCancel(b.Context())
	defer cancel()
	arrivals := make(chan time.Time, 1)
	failed := make(chan error, 1)
	go func() { failed <- noteArrivals(from.items.Watch(ctx, position), arrivals) }()

	var sinceReturn, sinceCall []int64
	for b.Loop() {
		s, err := put()
		must(b, err)
		select {
		case arrived := <-arrivals:
			sinceReturn = append(sinceReturn, arrived.UnixNano()-s.returned)
			sinceCall = append(sinceCall, arrived.UnixNano()-s.called)
		case err := <-failed:
			b.Fatal(err)
		}
	}
	b.ReportMetric(0, "ns/op") // that is mostly the pause
	b.ReportMetric(percentile(sinceReturn, 50), "median-ms")
	b.ReportMetric(percentile(sinceReturn, 99), "p99-ms")
	b.ReportMetric(percentile(sinceCall, 50), "median-ms-from-call")
}

func noteArrivals(changes iter.Seq2[mapper.Change[item, int], error], arrivals chan<- time.Time) error {
	for _, err := range changes {
		if err != nil {
			return err
		}
		arrivals <- time.Now()
	}
	return nil
}

// percentile takes nanoseconds, and returns milliseconds.
func percentile(delays []int64, percent int) float64 {
	slices.Sort(delays)
	return float64(delays[len(delays)*percent/100]) / 1e6
}
