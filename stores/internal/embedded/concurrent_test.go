package embedded_test

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kvmap/kvmap/stores"
)

// The list is long enough for a scout, and its values pass what one may copy.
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
			if must(t, s.Commit(t.Context(), &stores.Batch{Checks: checks})); len(checks) != n/3 {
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
					check, longer := stores.Check{Kind: stores.Absent, Space: "s", Key: key}, []byte{0}
					err := s.Get(t.Context(), []stores.Key{{Space: "s", Bytes: key, Stamp: true}}, func(_ int, e stores.Entry) error {
						check.Kind, check.Stamp, longer = stores.Unchanged, e.Stamp, append(longer, e.Value...)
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
					s.(interface{ SweepAll() }).SweepAll()
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/entry")
			})
		}
	}
}
