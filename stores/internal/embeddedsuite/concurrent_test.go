package embeddedsuite_test

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/embedded"
	"github.com/kvmap/kvmap/stores/memory"
)

// The list is long enough to be prefetched, and its values pass what a prefetcher may copy.
func TestALongGetVisitsEachLiveKeyOnceWithItsValue(t *testing.T) {
	const n = 3000
	value := func(i int) []byte { return bytes.Repeat(number(i), i%500) }
	each(t, onDisk, func(t *testing.T, url string) {
		s := open(t, url, stores.Options{})
		var writes []stores.Write
		keys := make([]stores.Key, n)
		for i := range keys {
			keys[i] = stores.Key{Space: "s", Bytes: number(i), Stamp: true}
			if i%3 != 0 { // one in three is missing, and one has expired
				writes = append(writes, stores.Write{Space: "s", Key: number(i), Value: value(i), Expires: int64(i%3 - 1)})
			}
		}
		write(t, s, writes...)
		for range 20 {
			var checks []stores.Check
			must(t, s.Get(t.Context(), keys, func(i int, e stores.Entry) error {
				if i%3 != 1 || !bytes.Equal(e.Key, number(i)) || !bytes.Equal(e.Value, value(i)) {
					return fmt.Errorf("place %d has key %x and %d bytes", i, e.Key, len(e.Value))
				}
				checks = append(checks, stores.Check{Kind: stores.Unchanged, Space: "s", Key: number(i), Stamp: e.Stamp})
				return nil
			}))
			must(t, s.Commit(t.Context(), &stores.Batch{Checks: checks}))
			if len(checks) != n/3 {
				t.Fatalf("%d visits", len(checks))
			}
		}
	})
}

// Commits that overlap make their checks early, on a state that others then change.
func TestOverlappingCommitsLoseNoUpdate(t *testing.T) {
	const writers, rounds, counters = 16, 40, 4
	each(t, schemes, func(t *testing.T, url string) {
		s := open(t, url, stores.Options{})
		var applied [counters]atomic.Int64
		var wg sync.WaitGroup
		for w := range writers {
			wg.Go(func() {
				for range rounds {
					key := number(w % counters)
					check := stores.Check{Kind: stores.Absent, Space: "s", Key: key}
					longer := []byte{0}
					err := s.Get(t.Context(), []stores.Key{{Space: "s", Bytes: key, Stamp: true}}, func(_ int, e stores.Entry) error {
						check.Kind = stores.Unchanged
						check.Stamp = e.Stamp
						longer = append(longer, e.Value...)
						return nil
					})
					err = errors.Join(err, s.Commit(t.Context(), &stores.Batch{Checks: []stores.Check{check}, Writes: []stores.Write{{Space: "s", Key: key, Value: longer}}}))
					if err == nil {
						applied[w%counters].Add(1)
					} else if !errors.Is(err, stores.ErrConflict) {
						t.Error(err)
					}
				}
			})
		}
		wg.Wait()
		for i := range applied {
			length := 0
			must(t, s.Get(t.Context(), []stores.Key{{Space: "s", Bytes: number(i)}}, func(_ int, e stores.Entry) error {
				length = len(e.Value)
				return nil
			}))
			if n := applied[i].Load(); n == 0 || int64(length) != n {
				t.Errorf("counter %d is %d after %d commits", i, length, n)
			}
		}
	})
}

func TestAnEarlyCheckIsRepeatedIfItsKeyMayHaveGone(t *testing.T) {
	const patience = 50 * time.Millisecond
	large := make([]stores.Write, 2000)
	for i := range large {
		large[i] = stores.Write{Space: "s", Key: number(i), Delete: true}
	}
	for name, c := range map[string]struct {
		life   time.Duration
		drop   string
		before []stores.Write
	}{
		"expired":                   {life: 2 * patience, before: []stores.Write{catalogEntry}},
		"dropped":                   {drop: "s", before: []stores.Write{catalogEntry}},
		"deleted":                   {before: large[1:2]},
		"deleted by a large commit": {before: large},
	} {
		s := memory.New()
		race := func(drop string, before []stores.Write) error {
			resume := embedded.HooksOf(s).Pause()
			done := [2]chan error{make(chan error, 1), make(chan error, 1)}
			for i, b := range []*stores.Batch{
				{Writes: before},
				{Checks: []stores.Check{{Kind: stores.Present, Space: "s", Key: number(1)}}, Writes: []stores.Write{catalogEntry}},
			} {
				go func() { done[i] <- s.Commit(t.Context(), b) }()
				for time.Sleep(patience); embedded.HooksOf(s).Committing() <= i && len(done[i]) == 0; { // a bubble's clock stands still while one waits for a mutex
					time.Sleep(patience)
				}
			}
			time.Sleep(c.life)
			must(t, errors.Join(resume(drop), <-done[0]))
			return <-done[1]
		}
		write(t, s, stores.Write{Space: "s", Key: number(1)})
		must(t, race("", []stores.Write{catalogEntry})) // the store begins to note its writes
		entry := stores.Write{Space: "s", Key: number(1)}
		if c.life > 0 {
			entry.Expires = time.Now().Add(c.life).UnixMilli()
		}
		write(t, s, entry)
		if err := race(c.drop, c.before); !errors.Is(err, stores.ErrConflict) {
			t.Errorf("%s: got %v, want a conflict", name, err)
		}
	}
}

func BenchmarkSweep(b *testing.B) {
	for _, scheme := range onDisk {
		for _, n := range []int{1000, 100_000} {
			b.Run(fmt.Sprint(scheme, "/", n), func(b *testing.B) {
				s := open(b, newURL(b, scheme), stores.Options{})
				for b.Loop() {
					b.StopTimer()
					writes := make([]stores.Write, n)
					for i := range writes {
						writes[i] = stores.Write{Space: "s", Key: number(i), Value: make([]byte, 100), Expires: time.Now().UnixMilli()}
					}
					must(b, s.Commit(b.Context(), &stores.Batch{Writes: writes}))
					b.StartTimer()
					embedded.HooksOf(s).SweepAll()
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/entry")
			})
		}
	}
}
