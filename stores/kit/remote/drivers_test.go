package remote_test

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
	_ "github.com/kvmap/kvmap/stores/etcd"
	_ "github.com/kvmap/kvmap/stores/redis"
)

func TestMain(m *testing.M) { servertest.Main(m) }

func onEachEngine(t *testing.T, test func(*testing.T, *servertest.Engine)) {
	for _, engine := range []*servertest.Engine{servertest.Redis, servertest.Etcd} {
		t.Run(engine.String(), func(t *testing.T) { test(t, engine) })
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func key(i int) []byte { return fmt.Appendf(nil, "k%05d", i) }

// fill writes the keys from first up to end in the space users.
func fill(t testing.TB, store stores.Store, first, end int, expires int64) {
	t.Helper()
	for first < end {
		var b stores.Batch
		for ; first < end && len(b.Writes) < store.Capabilities().MaxBatchOps; first++ {
			b.Writes = append(b.Writes, stores.Write{Space: "users", Key: key(first), Value: key(first), Expires: expires})
		}
		must(t, store.Commit(t.Context(), &b))
	}
}

func wantCount(t *testing.T, store stores.Store, r stores.Range, want int) {
	t.Helper()
	r.Space = "users"
	visits := 0
	_, scanErr := store.Scan(t.Context(), []stores.Range{r}, func(int, stores.Entry) (bool, error) { visits++; return true, nil })
	if n, err := store.Count(t.Context(), r); n != want || visits != want || errors.Join(err, scanErr) != nil {
		t.Errorf("%+v: counted %d and scanned %d (%v, %v), want %d", r, n, visits, err, scanErr, want)
	}
}

func TestEachCallIsOneRoundTrip(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine *servertest.Engine) {
		proxy := servertest.NewProxy(t, servertest.Shared(t, engine))
		ctx := t.Context()
		store := servertest.Open(t, proxy.URL(), stores.Options{})
		fill(t, store, 0, 100, 0)
		var keys []stores.Key
		var ranges []stores.Range
		for i := range 100 {
			keys = append(keys, stores.Key{Space: []string{"users", "sessions"}[i%2], Bytes: key(i), Stamp: true})
			ranges = append(ranges, stores.Range{Space: "users", Start: key(i), Limit: 3, Reverse: i%2 == 0, Stamp: true})
		}
		get := func(keys []stores.Key) error {
			return store.Get(ctx, keys, func(int, stores.Entry) error { return nil })
		}
		scan := func(ranges ...stores.Range) error {
			_, err := store.Scan(ctx, ranges, func(int, stores.Entry) (bool, error) { return true, nil })
			return err
		}
		checks := []stores.Check{{Kind: stores.Present, Space: "users", Key: key(0)}, {Kind: stores.Absent, Space: "users$1", Key: key(0)}}
		writes := []stores.Write{
			{Space: "users", Key: key(1)}, {Space: "users$1", Key: key(1), Delete: true},
			{Space: "sessions", Key: key(1), Expires: time.Now().Add(time.Hour).UnixMilli()},
		}
		must(t, store.Commit(ctx, &stores.Batch{Writes: writes}))
		for name, call := range map[string]func() error{
			"a get":              func() error { return get(keys[:1]) },
			"a bulk get":         func() error { return get(keys) },
			"a scan":             func() error { return scan(stores.Range{Space: "users"}) },
			"a scan of many":     func() error { return scan(ranges...) },
			"a count":            func() error { _, err := store.Count(ctx, stores.Range{Space: "users"}); return err },
			"a commit":           func() error { return store.Commit(ctx, &stores.Batch{Checks: checks, Writes: writes}) },
			"a commit of checks": func() error { return store.Commit(ctx, &stores.Batch{Checks: checks}) },
			"a conflict": func() error {
				taken := []stores.Check{{Kind: stores.Absent, Space: "users", Key: key(0)}}
				if err := store.Commit(ctx, &stores.Batch{Checks: taken, Writes: writes}); !errors.Is(err, stores.ErrConflict) {
					return fmt.Errorf("got %w, want a conflict", err)
				}
				return nil
			},
		} {
			if n := proxy.RoundTrips(func() { must(t, call()) }); n != 1 {
				t.Errorf("%s takes %d round trips", name, n)
			}
		}
	})
}

func TestReadsPassOverPagesOfExpiredEntries(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine *servertest.Engine) {
		url := servertest.Shared(t, engine).URL()
		writer := servertest.Open(t, url, stores.Options{})
		soon := time.Now().Add(300 * time.Millisecond)
		fill(t, writer, 0, 5, 0)
		fill(t, writer, 5, 1205, soon.UnixMilli())
		fill(t, writer, 1205, 1300, 0)
		must(t, writer.Close()) // and with it the sweep
		time.Sleep(time.Until(soon))

		store := servertest.Open(t, url, stores.Options{ReadOnly: true})
		wantCount(t, store, stores.Range{}, 100)
		wantCount(t, store, stores.Range{Limit: 7}, 7)
		wantCount(t, store, stores.Range{Start: key(3), End: key(1210), Reverse: true}, 7)
		wantCount(t, store, stores.Range{Start: key(3), End: key(10)}, 2)
		wantCount(t, store, stores.Range{Start: key(50)}, 95)
	})
}

func TestReadOnlyStoreReadsAndChecksOnly(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine *servertest.Engine) {
		url := servertest.Shared(t, engine).URL()
		fill(t, servertest.Open(t, url, stores.Options{}), 0, 3, 0)
		ctx := t.Context()
		store := servertest.Open(t, url, stores.Options{ReadOnly: true})
		must(t, store.Commit(ctx, &stores.Batch{Checks: []stores.Check{{Kind: stores.Present, Space: "users", Key: key(0)}}}))
		for _, err := range []error{
			store.Commit(ctx, &stores.Batch{Writes: []stores.Write{{Space: "users", Key: key(9)}}}),
			store.DropSpace(ctx, "users"),
			store.Commit(ctx, &stores.Batch{Checks: []stores.Check{{Space: "users", Key: key(0)}}}),
		} {
			if !errors.Is(err, stores.ErrInvalid) {
				t.Errorf("got %v, want ErrInvalid", err)
			}
		}
		wantCount(t, store, stores.Range{}, 3)
	})
}

func TestNamespacesAreApart(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine *servertest.Engine) {
		url := servertest.Shared(t, engine).URL() + "a"
		one := servertest.Open(t, url, stores.Options{})
		other := servertest.Open(t, url+"b", stores.Options{})
		fill(t, other, 0, 3, 0)
		if spaces, err := one.Spaces(t.Context()); len(spaces) > 0 || err != nil {
			t.Errorf("got %q and %v, want no spaces", spaces, err)
		}
		must(t, one.DropSpace(t.Context(), "users"))
		wantCount(t, other, stores.Range{}, 3)
	})
}

func TestTLSVerifiesBothEnds(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine *servertest.Engine) {
		plain, cert, key := servertest.New(t, engine).ServeTLS(t)
		base := strings.Replace(plain, "redis:", "rediss:", 1)
		trust := "&tls_ca=" + url.QueryEscape(cert)
		identity := "&tls_cert=" + url.QueryEscape(cert) + "&tls_key=" + url.QueryEscape(key)
		fill(t, servertest.Open(t, base+trust+identity, stores.Options{}), 0, 1, 0)
		for url, want := range map[string]string{base + identity: "unknown authority", base + trust: "", plain: ""} {
			if _, err := stores.Open(t.Context(), url, stores.Options{}); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want an error with %q", url, err, want)
			}
		}
	})
}
