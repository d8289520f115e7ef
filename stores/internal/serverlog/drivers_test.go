package serverlog_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
	_ "github.com/kvmap/kvmap/stores/etcd"
	_ "github.com/kvmap/kvmap/stores/postgres"
	_ "github.com/kvmap/kvmap/stores/redis"
)

func TestMain(m *testing.M) { servertest.Main(m) }

var engines = []*servertest.Engine{servertest.Postgres, servertest.Redis, servertest.Etcd}

func onEachEngine(t *testing.T, test func(*testing.T, *servertest.Engine)) {
	t.Parallel()
	for _, engine := range engines {
		t.Run(engine.String(), func(t *testing.T) {
			t.Parallel()
			test(t, engine)
		})
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, url string) stores.Store {
	t.Helper()
	return servertest.Open(t, url, stores.Options{})
}

// change returns a batch that writes the key name, and appends each of texts to the log.
func change(name string, texts ...string) *stores.Batch {
	b := &stores.Batch{Writes: []stores.Write{{Space: "records", Key: []byte("key " + name)}}}
	for _, text := range texts {
		b.Appends = append(b.Appends, stores.Append{Log: "log", Value: []byte(rand.Text()[:stores.LogTagSize] + text)})
	}
	return b
}

// appendTexts makes a commit for each text.
func appendTexts(t testing.TB, store stores.Store, texts ...string) {
	t.Helper()
	for _, text := range texts {
		must(t, store.Commit(t.Context(), change(text, text)))
	}
}

func logEnd(t testing.TB, store stores.Store) (end stores.Entry) {
	t.Helper()
	key := stores.LogEnd("log")
	key.Stamp = true
	must(t, store.Get(t.Context(), []stores.Key{key}, func(_ int, e stores.Entry) error {
		end = stores.Entry{Value: bytes.Clone(e.Value), Stamp: e.Stamp}
		return nil
	}))
	return end
}

// follower follows the log on a goroutine of its own.
type follower struct {
	t       testing.TB
	entries chan stores.LogEntry
	err     error // set before entries is closed
	stop    func()
	// position is after the last entry that next has returned.
	position []byte
}

func follow(t testing.TB, store stores.Store, start stores.LogStart) *follower {
	ctx, cancel := context.WithTimeout(t.Context(), 40*time.Second)
	f := &follower{t: t, entries: make(chan stores.LogEntry), position: start.After}
	f.stop = func() {
		cancel()
		for range f.entries { // only waits for the goroutine
		}
	}
	t.Cleanup(f.stop)
	start.Log = "log"
	go func() {
		defer close(f.entries)
		for e, err := range stores.FollowLog(ctx, store, start) {
			f.err = err
			if err == nil {
				f.entries <- e
			}
		}
	}()
	return f
}

func (f *follower) next() (text string, err error) {
	e, ok := <-f.entries
	if !ok {
		return "", f.err
	}
	if f.position != nil && !bytes.Equal(e.Before, f.position) {
		return "", fmt.Errorf("an entry at %x follows the position %x", e.Before, f.position)
	}
	f.position = e.After
	return string(e.Value[stores.LogTagSize:]), nil
}

func (f *follower) want(texts ...string) {
	f.t.Helper()
	for _, want := range texts {
		if got, err := f.next(); got != want || err != nil {
			f.t.Fatalf("got %.40q and the error %v, want %.40q", got, err, want)
		}
	}
}

func (f *follower) wantError(kind error) {
	f.t.Helper()
	if got, err := f.next(); !errors.Is(err, kind) {
		f.t.Fatalf("got %.40q and the error %v, want %v", got, err, kind)
	}
}

// wantAcrossOutage expects a text, and starts again at the position after each ErrUnavailable.
// It returns the follower that got the text.
func (f *follower) wantAcrossOutage(store stores.Store, want string) *follower {
	f.t.Helper()
	eventually(f.t, "the follower goes on", func() bool {
		got, err := f.next()
		if errors.Is(err, stores.ErrUnavailable) {
			f = follow(f.t, store, stores.LogStart{After: f.position})
			return false
		}
		if got != want || err != nil {
			f.t.Fatalf("got %q and the error %v, want %q", got, err, want)
		}
		return true
	})
	return f
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(40 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out before %s", what)
		}
	}
}

// appendOnce appends a text exactly once, although commits may fail or lose their answers.
func appendOnce(t testing.TB, store stores.Store, text string) {
	t.Helper()
	b := change(text, text)
	b.Checks = []stores.Check{{Kind: stores.Absent, Space: "records", Key: b.Writes[0].Key}}
	eventually(t, "the store writes again", func() bool {
		err := store.Commit(t.Context(), b)
		return err == nil || errors.Is(err, stores.ErrConflict)
	})
}

// raceForKeys has writers on two stores insert the same keys, and a third store follow. The log
// must have the entries of the commits that won, and only those.
func raceForKeys(t *testing.T, url string) {
	const writers, keys = 16, 20
	both := []stores.Store{open(t, url), open(t, url)}
	f := follow(t, open(t, url), stores.LogStart{})
	var winners sync.Map
	var wg sync.WaitGroup
	for w := range writers {
		wg.Go(func() {
			for k := range keys {
				name := fmt.Sprint(w%4, "/", k)
				text := fmt.Sprint(name, " by ", w)
				b := change(name, text, text+" again")
				b.Checks = []stores.Check{{Kind: stores.Absent, Space: "records", Key: b.Writes[0].Key}}
				b.Appends = append(b.Appends, stores.Append{Log: "other", Value: b.Appends[0].Value})
				if w%3 == 0 {
					slices.Reverse(b.Appends[1:])
					slices.Reverse(b.Appends[:2])
				}
				err := both[w/8].Commit(t.Context(), b)
				if err == nil {
					winners.Store(text, nil)
				} else if !errors.Is(err, stores.ErrConflict) {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	var next [4]int
	for range len(next) * keys {
		text, err := f.next()
		must(t, err)
		series := text[0] - '0'
		if _, won := winners.Load(text); !won || !strings.HasPrefix(text, fmt.Sprint(series, "/", next[series], " ")) {
			t.Fatalf("got %q, which lost or is out of order", text)
		}
		next[series]++
		f.want(text + " again")
	}
	if end := logEnd(t, both[0]).Value; !bytes.Equal(end, f.position) {
		t.Errorf("the log ends at %x, and its last entry at %x", end, f.position)
	}
}

func TestLogHasOnlyTheCommitsThatWon(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine *servertest.Engine) { raceForKeys(t, servertest.Shared(t, engine).URL()) })
}

func TestCheckOfTheEndIsSerializableWithAppends(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine *servertest.Engine) {
		store := open(t, servertest.Shared(t, engine).URL())
		appendTexts(t, store, "")
		var wg sync.WaitGroup
		for w := range 8 {
			wg.Go(func() {
				for range 15 {
					b := change("shared", "")
					if w%2 == 0 {
						end := logEnd(t, store)
						b = change("shared", string(end.Value))
						b.Checks = []stores.Check{{Kind: stores.Unchanged, Space: "log", Key: []byte(stores.LogEndKey), Stamp: end.Stamp}}
					}
					if err := store.Commit(t.Context(), b); err != nil && (w%2 == 1 || !errors.Is(err, stores.ErrConflict)) {
						t.Error(err)
					}
				}
			})
		}
		wg.Wait()
		end := logEnd(t, store).Value
		for f := follow(t, store, stores.LogStart{}); !bytes.Equal(f.position, end); {
			before := f.position
			checked, err := f.next()
			must(t, err)
			if checked != "" && checked != string(before) {
				t.Fatalf("a commit that checked the end %x is at %x", checked, before)
			}
		}
	})
}

func TestCommitThatAppendsIsOneRoundTrip(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine *servertest.Engine) {
		proxy := servertest.NewProxy(t, servertest.Shared(t, engine))
		store := open(t, proxy.URL())
		if n := proxy.RoundTrips(func() { appendTexts(t, store, "a") }); n != 1 {
			t.Errorf("a commit took %d round trips", n)
		}
	})
}

func TestFollowerSkipsNothingAcrossARestart(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine *servertest.Engine) {
		server := servertest.New(t, engine)
		url := server.URL()
		writer := open(t, url)
		reader := open(t, url)
		f := follow(t, reader, stores.LogStart{})
		appendTexts(t, writer, "before")
		f.want("before")

		server.Kill()
		f.wantError(stores.ErrUnavailable)
		must(t, server.Restart())
		appendOnce(t, writer, "after")
		follow(t, reader, stores.LogStart{After: f.position}).wantAcrossOutage(reader, "after")
	})
}

func TestFollowerOutlastsItsConnection(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine *servertest.Engine) {
		server := servertest.Shared(t, engine)
		proxy := servertest.NewProxy(t, server)
		url := server.URL()
		writer := open(t, url)
		reader := open(t, strings.Replace(url, server.Addr, proxy.Addr, 1))
		f := follow(t, reader, stores.LogStart{})
		appendTexts(t, writer, "before")
		f.want("before")
		proxy.Cut()
		appendTexts(t, writer, "after")
		f.wantAcrossOutage(reader, "after")
	})
}

func TestDropReachesAnotherStoresFollower(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine *servertest.Engine) {
		url := servertest.Shared(t, engine).URL()
		writer := open(t, url)
		f := follow(t, open(t, url), stores.LogStart{})
		appendTexts(t, writer, "a")
		f.want("a")
		must(t, writer.DropSpace(t.Context(), "log"))
		f.wantError(stores.ErrTooOld)
	})
}

// BenchmarkLatency reports the median time from the start of a commit to a follower on another store.
func BenchmarkLatency(b *testing.B) {
	for _, engine := range engines {
		b.Run(engine.String(), func(b *testing.B) {
			url := servertest.Shared(b, engine).URL()
			writer := open(b, url)
			f := follow(b, open(b, url), stores.LogStart{})
			var times []time.Duration
			for b.Loop() {
				began := time.Now()
				appendTexts(b, writer, "a")
				f.want("a")
				times = append(times, time.Since(began))
			}
			slices.Sort(times)
			b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
		})
	}
}

// BenchmarkWriters compares 32 writers of different keys, with and without appends to one log.
func BenchmarkWriters(b *testing.B) {
	for _, engine := range engines {
		for _, texts := range [][]string{nil, {strings.Repeat("x", 200)}} {
			b.Run(fmt.Sprintf("%s/appends=%d", engine, len(texts)), func(b *testing.B) {
				store := open(b, servertest.Shared(b, engine).URL())
				appendTexts(b, store, "first")
				b.ResetTimer()
				var next atomic.Int64
				var wg sync.WaitGroup
				for range 32 {
					wg.Go(func() {
						for i := next.Add(1); i <= int64(b.N); i = next.Add(1) {
							batch := change(fmt.Sprint(i), texts...)
							batch.Checks = []stores.Check{{Kind: stores.Absent, Space: "records", Key: batch.Writes[0].Key}}
							if err := store.Commit(b.Context(), batch); err != nil {
								b.Error(err)
							}
						}
					})
				}
				wg.Wait()
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "commits/s")
			})
		}
	}
}
