package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/postgres"
	"github.com/kvmap/kvmap/stores/storetest"
)

func TestMain(m *testing.M) { servertest.Main(m) }

func server(t testing.TB) *servertest.Server { return servertest.Shared(t, servertest.Postgres) }

func open(t testing.TB, url string) stores.Store {
	t.Helper()
	return servertest.Open(t, url, stores.Options{})
}

// newPool returns an application's pool on the shared server.
func newPool(t testing.TB, params string) *pgxpool.Pool {
	t.Helper()
	pool, err := pgxpool.New(t.Context(), server(t).BaseURL()+params)
	must(t, err)
	t.Cleanup(pool.Close)
	return pool
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) stores.Store { return open(t, server(t).URL()) })
}

func TestFaults(t *testing.T) { servertest.RunFaults(t, servertest.Postgres) }

// borrow returns a store on an application's pool, in an empty namespace.
func borrow(t testing.TB, pool *pgxpool.Pool, namespace string) stores.Store {
	t.Helper()
	execute(t, pool, "DROP SCHEMA IF EXISTS kvmap_"+namespace+" CASCADE")
	store, err := postgres.New(t.Context(), pool, postgres.Config{Namespace: namespace})
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	return store
}

func execute(t testing.TB, pool *pgxpool.Pool, statements string) {
	t.Helper()
	_, err := pool.Exec(t.Context(), statements)
	must(t, err)
}

func query[T any](t *testing.T, pool *pgxpool.Pool, sql string) (result T) {
	t.Helper()
	must(t, pool.QueryRow(t.Context(), sql).Scan(&result))
	return result
}

// await waits for a condition on the server.
func await(t *testing.T, pool *pgxpool.Pool, condition string) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !query[bool](t, pool, "SELECT "+condition); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still not %s", condition)
		}
	}
}

func key(i int) []byte { return fmt.Appendf(nil, "key%07d", i) }

func put(space string, from, to int) *stores.Batch {
	b := &stores.Batch{}
	for i := from; i < to; i++ {
		b.Writes = append(b.Writes, stores.Write{Space: space, Key: key(i), Value: make([]byte, 200)})
	}
	return b
}

func keys(space string, n int) (keys []stores.Key) {
	for i := range n {
		keys = append(keys, stores.Key{Space: space, Bytes: key(i)})
	}
	return keys
}

// insert is what the mapper commits for new records with three indexes.
func insert(from, to int) *stores.Batch {
	b := &stores.Batch{Checks: []stores.Check{{Kind: stores.Present, Space: "$catalog", Key: key(0)}}}
	for i, space := range []string{"users", "users$1", "users$2", "users$3"} {
		b.Writes = append(b.Writes, put(space, from, to).Writes...)
		for n := from; n < to && i < 2; n++ {
			b.Checks = append(b.Checks, stores.Check{Kind: stores.Absent, Space: space, Key: key(n)})
		}
	}
	return b
}

func ignore(int, stores.Entry) error { return nil }

func goOn(int, stores.Entry) (bool, error) { return true, nil }

// The pool is as it would be behind a pooler, in a database with a strict default.
func TestConformanceOnTheApplicationsPool(t *testing.T) {
	pool := newPool(t, "&default_query_exec_mode=simple_protocol&default_transaction_isolation=serializable")
	storetest.Run(t, func(t *testing.T) stores.Store { return borrow(t, pool, "app") })
	if query[string](t, pool, "SHOW enable_seqscan") != "on" {
		t.Error("a setting was left on the connection")
	}
}

func TestEachCallIsOneRoundTrip(t *testing.T) {
	proxy := servertest.NewProxy(t, server(t))
	ctx := t.Context()
	store := open(t, proxy.URL())
	next := 0
	must(t, store.Commit(ctx, put("$catalog", 0, 1)))
	must(t, store.Commit(ctx, put("things", 0, 100)))
	all := stores.Range{Space: "things", Stamp: true}
	scanned, err := store.Scan(ctx, []stores.Range{all}, goOn)
	must(t, err)
	checks := []stores.Check{all.Covered(scanned[0]), {Kind: stores.Absent, Space: "unwritten", Key: key(0)}}

	for name, call := range map[string]func() error{
		"a get":                 func() error { return store.Get(ctx, keys("things", 1), ignore) },
		"a get without a table": func() error { return store.Get(ctx, keys("unwritten", 1), ignore) },
		"a get over two spaces": func() error { return store.Get(ctx, append(keys("things", 100), keys("$catalog", 1)...), ignore) },
		"a count":               func() error { _, err := store.Count(ctx, all); return err },
		"an insert":             func() error { next++; return store.Commit(ctx, insert(next-1, next)) },
		"a large insert":        func() error { next += bulk; return store.Commit(ctx, insert(next-bulk, next)) },
		"checks alone":          func() error { return store.Commit(ctx, &stores.Batch{Checks: checks}) },
		"a write, range checked": func() error {
			return store.Commit(ctx, &stores.Batch{Checks: checks, Writes: put("$catalog", 1, 2).Writes})
		},
		"a scan of many ranges": func() error {
			_, err := store.Scan(ctx, slices.Repeat([]stores.Range{{Space: "things", Limit: 2}, {Space: "unwritten"}}, 25), goOn)
			return err
		},
		"a conflict": func() error {
			b := put("things", 0, 1)
			b.Checks = []stores.Check{{Kind: stores.Absent, Space: "things", Key: key(0)}}
			if err := store.Commit(ctx, b); !errors.Is(err, stores.ErrConflict) {
				t.Errorf("got %v, want ErrConflict", err)
			}
			return nil
		},
	} {
		if n := proxy.RoundTrips(func() { must(t, call()) }); n != 1 {
			t.Errorf("%s took %d round trips", name, n)
		}
	}
}

func TestOpenRefusesAServerThatCanLoseCommits(t *testing.T) {
	for setting, url := range map[string]string{
		"synchronous_commit":         server(t).URL() + "&options=-c%20synchronous_commit%3Doff",
		"fsync and full_page_writes": servertest.New(t, servertest.Postgres, "-c", "fsync=off", "-c", "full_page_writes=off").URL(),
	} {
		if _, err := stores.Open(t.Context(), url, stores.Options{}); !errors.Is(err, stores.ErrUnsupported) || !strings.Contains(err.Error(), setting) {
			t.Errorf("got %v, want an ErrUnsupported that names %s", err, setting)
		}
		must(t, open(t, url+"&durability=relaxed").Commit(t.Context(), put("users", 0, 1)))
	}
}

func TestURLFaultsAreNamedWithoutThePassword(t *testing.T) {
	base := "postgresql://ada@" + server(t).Addr + "/postgres?"
	for url, want := range map[string]string{
		base + "sslmode=require&password=secret":              "TLS",
		base + "sslmode=sometimes&password=secret":            "sslmode",
		base + "password=a&secret=b":                          "unknown parameter",
		base + "password=secret%zz":                           "malformed",
		base + "password=secret&timeout=3":                    "timeout",
		"postgres://ada:a@secret@" + server(t).Addr + "/p":    "percent-encoded",
		"postgres://" + server(t).Addr + "/p&password=secret": "malformed",
		"postgres:password=secret":                            "malformed",
	} {
		_, err := stores.Open(t.Context(), url, stores.Options{})
		if text := fmt.Sprint(err); !strings.Contains(text, want) || strings.Contains(text, "secret") {
			t.Errorf("%s: got %v, want an error about %s", url, err, want)
		}
	}
}

func TestTLSCarriesCommitsAndVerifiesTheServer(t *testing.T) {
	plain, cert, key := servertest.New(t, servertest.Postgres).ServeTLS(t)
	secure := strings.Replace(plain, "sslmode=disable", "sslmode=verify-full", 1)
	if _, err := stores.Open(t.Context(), secure, stores.Options{}); !strings.Contains(fmt.Sprint(err), "unknown authority") {
		t.Errorf("got %v, want the server's certificate refused", err)
	}
	files := url.Values{"sslrootcert": {cert}, "sslcert": {cert}, "sslkey": {key}, "application_name": {"secure"}}
	store := open(t, secure+"&"+files.Encode())
	must(t, store.Commit(t.Context(), put("users", 0, 3)))
	if n, err := store.Count(t.Context(), stores.Range{Space: "users"}); n != 3 || err != nil {
		t.Errorf("counted %d with the error %v, want 3", n, err)
	}
	base, _, _ := strings.Cut(plain, "?")
	pool, err := pgxpool.New(t.Context(), base)
	must(t, err)
	defer pool.Close()
	if !query[bool](t, pool, "SELECT bool_and(ssl AND client_dn IS NOT NULL) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'secure'") {
		t.Error("the store has a connection without TLS or without its certificate")
	}
}

func TestOnlyAPutCreatesATable(t *testing.T) {
	pool := newPool(t, "")
	ctx := t.Context()
	store := borrow(t, pool, "names")
	_, err := store.Scan(ctx, []stores.Range{{Space: "users"}}, goOn)
	must(t, errors.Join(err, store.Get(ctx, keys("users", 1), ignore), store.Commit(ctx, &stores.Batch{Checks: insert(0, 1).Checks[1:]})))
	if query[bool](t, pool, "SELECT to_regnamespace('kvmap_names') IS NOT NULL") {
		t.Error("a read created the schema")
	}
	spaces := []string{"$catalog", "Users", "_users", "users", "users$1", "users_pkey"}
	for _, space := range slices.Backward(spaces) {
		must(t, store.Commit(ctx, put(space, 0, 1)))
	}
	tables := query[[]string](t, pool, "SELECT array_agg(tablename::text ORDER BY tablename) FROM pg_tables WHERE schemaname = 'kvmap_names'")
	if !slices.Equal(tables, spaces) {
		t.Errorf("got the tables %q, want %q", tables, spaces)
	}
}

func TestUserWhoOwnsOnlyTheSchemaCanWrite(t *testing.T) {
	pool := newPool(t, "")
	execute(t, pool, "CREATE ROLE tenant; CREATE SCHEMA kvmap_tenant AUTHORIZATION tenant")
	defer execute(t, pool, "DROP OWNED BY tenant; DROP ROLE tenant")
	url := server(t).BaseURL() + "&options=-c%20role%3Dtenant&namespace="
	must(t, open(t, url+"tenant").Commit(t.Context(), put("users", 0, 1)))
	err := open(t, url+"other").Commit(t.Context(), put("users", 0, 1))
	if text := fmt.Sprint(err); !strings.Contains(text, `CREATE SCHEMA "kvmap_other" AUTHORIZATION`) || errors.Is(err, stores.ErrUnknownOutcome) {
		t.Errorf("got %v, want a certain failure that names the schema", err)
	}
}

func TestExpiredRowsAreSwept(t *testing.T) {
	postgres.SweepOften(t)
	pool := newPool(t, "")
	b := put("users", 0, 2502)
	for i := range b.Writes[2:] {
		b.Writes[i+2].Expires = 1
	}
	b.Writes[1].Expires = time.Now().Add(time.Hour).UnixMilli()
	must(t, borrow(t, pool, "sweep").Commit(t.Context(), b))
	await(t, pool, "count(*) = 2 FROM kvmap_sweep.users")
}

func TestProgramThatEndsBeforeItsFirstSweepLeavesNoExpiredRows(t *testing.T) {
	pool := newPool(t, "")
	b := put("users", 0, 2)
	b.Writes[1].Expires = 1
	store := borrow(t, pool, "brief")
	must(t, store.Commit(t.Context(), b))
	must(t, store.Close())
	if n := query[int](t, pool, "SELECT count(*) FROM kvmap_brief.users"); n != 1 {
		t.Errorf("got %d rows, want 1", n)
	}
}

// stall starts a commit that holds its locks until finish, since it also writes a
// row that another transaction holds.
func stall(t *testing.T, pool *pgxpool.Pool, store stores.Store, b *stores.Batch) (finish func()) {
	must(t, store.Commit(t.Context(), put("stall", 0, 1)))
	tx, err := pool.Begin(t.Context())
	must(t, err)
	_, err = tx.Exec(t.Context(), "SELECT FROM kvmap_locks.stall FOR UPDATE")
	must(t, err)
	b.Writes = append(b.Writes, put("stall", 0, 1).Writes...)
	done := make(chan error, 1)
	go func() { done <- store.Commit(t.Context(), b) }()
	await(t, pool, "count(*) > 0 FROM pg_locks WHERE locktype = 'transactionid' AND NOT granted")
	return func() { must(t, errors.Join(tx.Rollback(t.Context()), <-done)) }
}

func TestOnlyCommitsThatTouchTheSameKeysWait(t *testing.T) {
	for name, c := range map[string]struct {
		first, second *stores.Batch
		waits         bool
	}{
		"inserts that check one catalog key":  {insert(1, 2), insert(2, 3), false},
		"the same beside a large batch":       {insert(1, 1001), &stores.Batch{Checks: insert(0, 0).Checks, Writes: put("things", 0, 1).Writes}, false},
		"checks alone beside a large batch":   {insert(1, 1001), &stores.Batch{Checks: insert(1, 2).Checks}, false},
		"a write of a key that is checked":    {insert(1, 2), put("$catalog", 0, 1), true},
		"a write to a large batch's space":    {insert(1, 1001), put("users", 2000, 2001), true},
		"a write into a range that's checked": {&stores.Batch{Checks: []stores.Check{postgres.EmptyRange("things")}}, put("things", 0, 1), true},
	} {
		t.Run(name, func(t *testing.T) {
			pool := newPool(t, "&pool_max_conns=5")
			store := borrow(t, pool, "locks")
			must(t, errors.Join(store.Commit(t.Context(), put("$catalog", 0, 1)), store.Commit(t.Context(), insert(0, 1))))
			finish := stall(t, pool, store, c.first)
			done := make(chan error, 1)
			go func() { done <- store.Commit(t.Context(), c.second) }()
			if c.waits {
				await(t, pool, "count(*) > 0 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted")
				finish()
			} else {
				defer finish()
			}
			must(t, <-done)
		})
	}
}

func TestCommitThatTheServerRolledBackIsRetried(t *testing.T) {
	pool := newPool(t, "")
	store := borrow(t, pool, "retry")
	must(t, store.Commit(t.Context(), put("users", 0, 1)))
	execute(t, pool, `CREATE SEQUENCE kvmap_retry.tries;
		CREATE FUNCTION kvmap_retry.fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			CASE nextval('kvmap_retry.tries') WHEN 1 THEN RAISE deadlock_detected; WHEN 2 THEN RAISE serialization_failure;
			WHEN 4 THEN RAISE disk_full; ELSE RETURN NULL; END CASE; END $$;
		CREATE CONSTRAINT TRIGGER fail AFTER INSERT ON kvmap_retry.users INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION kvmap_retry.fail()`)
	must(t, store.Commit(t.Context(), put("users", 1, 2)))
	if err := store.Commit(t.Context(), put("users", 2, 3)); err == nil || errors.Is(err, stores.ErrUnknownOutcome) {
		t.Errorf("got %v, want a certain failure", err)
	}
	if n := query[int](t, pool, "SELECT count(*) FROM kvmap_retry.users"); n != 2 {
		t.Errorf("got %d rows, want 2", n)
	}
}

func TestCallWithoutADeadlineTimesOut(t *testing.T) {
	proxy := servertest.NewProxy(t, server(t))
	store := open(t, proxy.URL()+"&timeout=1s")
	proxy.Hang()
	defer proxy.Resume()
	if err := store.Get(t.Context(), keys("users", 1), ignore); !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "timeout") {
		t.Errorf("got %v, want an error that names the timeout", err)
	} else if !errors.Is(err, stores.ErrUnavailable) {
		t.Errorf("got %v, want ErrUnavailable", err)
	}
}

// The connection is cut while the answer, which outgrows the sockets' buffers, is under way.
func TestLargeReadsVisitEachEntryOnceAcrossALostConnection(t *testing.T) {
	const n = 25_000
	proxy := servertest.NewProxy(t, server(t))
	ctx := t.Context()
	store := open(t, proxy.URL())
	b := put("users", 0, n)
	for i := range b.Writes {
		b.Writes[i].Value = make([]byte, 1000)
	}
	must(t, store.Commit(ctx, b))
	var visited []string
	visit := func(e stores.Entry) {
		visited = append(visited, string(e.Key))
		if len(visited) == 10 {
			proxy.Cut()
		}
	}
	verify := func(want int) {
		t.Helper()
		got := len(visited)
		slices.Sort(visited)
		if got != want || len(slices.Compact(visited)) != want {
			t.Errorf("got %d visits, want %d different ones", got, want)
		}
		visited = nil
	}
	must(t, store.Get(ctx, keys("users", n), func(_ int, e stores.Entry) error { visit(e); return nil }))
	verify(n)
	for want, r := range map[int]stores.Range{n: {Space: "users", Stamp: true}, 20_000: {Space: "users", Stamp: true, Reverse: true, Limit: 20_000}} {
		scanned, err := store.Scan(ctx, []stores.Range{r}, func(_ int, e stores.Entry) (bool, error) { visit(e); return true, nil })
		must(t, err)
		verify(want)
		must(t, store.Commit(ctx, &stores.Batch{Checks: []stores.Check{r.Covered(scanned[0])}}))
	}
}
