package postgres_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/postgres"
	"github.com/kvmap/kvmap/stores/storetest"
)

// through returns a URL of the shared server with another address.
func through(t testing.TB, addr string) string {
	return strings.Replace(server(t).URL(), server(t).Addr, addr, 1)
}

func poolAt(t testing.TB, url string) *pgxpool.Pool {
	t.Helper()
	pool, err := pgxpool.New(t.Context(), url)
	must(t, err)
	t.Cleanup(pool.Close)
	return pool
}

func namespaceOf(url string) string {
	_, rest, _ := strings.Cut(url, "namespace=")
	namespace, _, _ := strings.Cut(rest, "&")
	return namespace
}

func TestConformanceThroughPgBouncer(t *testing.T) {
	pooler := servertest.NewPgBouncer(t, server(t).Addr)
	storetest.Run(t, func(t *testing.T) stores.Store { return open(t, through(t, pooler.Addr)) })
}

func TestConcurrentCallsWorkThroughPgBouncer(t *testing.T) {
	pooler := servertest.NewPgBouncer(t, server(t).Addr)
	for name, openStore := range map[string]func(*testing.T) stores.Store{
		"a URL": func(t *testing.T) stores.Store { return open(t, through(t, pooler.Addr)) },
		"a URL that asks for prepared statements": func(t *testing.T) stores.Store {
			return open(t, through(t, pooler.Addr)+"&default_query_exec_mode=cache_statement")
		},
		"the application's pool": func(t *testing.T) stores.Store {
			return borrow(t, poolAt(t, pooler.BaseURL()), "pooled")
		},
	} {
		t.Run(name, func(t *testing.T) {
			store := openStore(t)
			var clients sync.WaitGroup
			for client := range 8 {
				clients.Go(func() {
					for i := client * 10; i < client*10+10; i++ {
						err := errors.Join(store.Commit(t.Context(), put("users", i, i+1)), store.Get(t.Context(), keys("users", 2), ignore))
						if err != nil {
							t.Error(err)
							return
						}
					}
				})
			}
			clients.Wait()
			wantCount(t, store, 80)
		})
	}
}

func wantCount(t *testing.T, store stores.Store, want int) {
	t.Helper()
	got, err := store.Count(t.Context(), stores.Range{Space: "users"})
	if got != want || err != nil {
		t.Errorf("counted %d with the error %v, want %d", got, err, want)
	}
}

func TestStatementsArePreparedOnlyWhereTheyLast(t *testing.T) {
	own := servertest.New(t, servertest.Postgres)
	pooler := servertest.NewPgBouncer(t, own.Addr)
	for url, want := range map[string]bool{
		own.BaseURL(): true,
		own.BaseURL() + "&default_query_exec_mode=exec": false,
		pooler.BaseURL(): false,
	} {
		pool := poolAt(t, url+"&pool_max_conns=1")
		store := borrow(t, pool, "prepared")
		must(t, store.Commit(t.Context(), put("users", 0, 1)))
		must(t, store.Get(t.Context(), keys("users", 1), ignore))
		prepared, err := pool.Exec(t.Context(), "SELECT FROM pg_prepared_statements")
		must(t, err)
		if got := prepared.RowsAffected() > 0; got != want {
			t.Errorf("%s: has prepared statements is %t, want %t", url, got, want)
		}
	}
}

func TestPreparedStatementsAreBoundedAndMayBeDiscarded(t *testing.T) {
	pool := newPool(t, "&pool_max_conns=1&statement_cache_capacity=8")
	store := borrow(t, pool, "discard")
	for i := range 30 {
		must(t, store.Commit(t.Context(), put(fmt.Sprint("space", i), 0, 1)))
	}
	if n := query[int](t, pool, "SELECT count(*) FROM pg_prepared_statements"); n > 16 {
		t.Errorf("got %d prepared statements, want about 8", n)
	}
	must(t, store.Commit(t.Context(), put("users", 0, 1)))
	execute(t, pool, "DISCARD ALL")
	must(t, store.Commit(t.Context(), put("users", 1, 2)))
	wantCount(t, store, 2)
}

// loseAnswer has the server apply a commit, and the proxy send reply in place of
// the answer. The entry is deleted meanwhile, so a second try would bring it back.
func loseAnswer(t *testing.T, proxy *servertest.Proxy, url string, reply []byte) {
	store := open(t, url)
	admin := newPool(t, "")
	batch := put("users", 0, 1)
	must(t, store.Commit(t.Context(), batch))
	batch.Writes[0].Value = []byte("the answer to this is lost")
	deleted := make(chan int64, 1)
	proxy.Drop(servertest.Drop{Marker: batch.Writes[0].Value, Answered: true, Reply: reply, Then: func() {
		tag, err := admin.Exec(t.Context(), "DELETE FROM kvmap_"+namespaceOf(url)+".users WHERE value = $1", batch.Writes[0].Value)
		if err != nil {
			t.Error(err)
		}
		deleted <- tag.RowsAffected()
	}})
	err := store.Commit(t.Context(), batch)
	if !errors.Is(err, stores.ErrUnknownOutcome) {
		t.Errorf("got %v, want ErrUnknownOutcome", err)
	}
	if <-deleted != 1 {
		t.Fatal("the first try was not applied")
	}
	wantCount(t, store, 0)
}

func TestCommitIsNotResentWhenAPoolerReportsALostServer(t *testing.T) {
	for name, refusal := range map[string]pgproto3.ErrorResponse{
		"pgcat":                   {Severity: "FATAL", SeverityUnlocalized: "FATAL", Code: "58000"},
		"Supavisor":               {Severity: "FATAL", Code: "XX000"},
		"Supavisor shutting down": {Severity: "FATAL", SeverityUnlocalized: "FATAL", Code: "57P01"},
		"a fatal conflict":        {Severity: "FATAL", SeverityUnlocalized: "FATAL", Code: "40001"},
		"an internal error":       {Severity: "ERROR", SeverityUnlocalized: "ERROR", Code: "XX000"},
		"completion unknown":      {Severity: "ERROR", SeverityUnlocalized: "ERROR", Code: "40003"},
		"a panic":                 {Severity: "PANIC", SeverityUnlocalized: "PANIC", Code: "53100", Routine: "XLogWrite"},
	} {
		t.Run(name, func(t *testing.T) {
			reply, err := refusal.Encode(nil)
			must(t, err)
			proxy := servertest.NewProxy(t, server(t))
			loseAnswer(t, proxy, proxy.URL(), reply)
		})
	}
}

func TestCommitIsNotResentWhenPgBouncerLosesItsServer(t *testing.T) {
	proxy := servertest.NewProxy(t, server(t))
	pooler := servertest.NewPgBouncer(t, proxy.Addr)
	loseAnswer(t, proxy, through(t, pooler.Addr), nil)
}

func TestCommitIsResentWhenTheServerHadEndedTheSession(t *testing.T) {
	admin := newPool(t, "")
	store, err := postgres.New(t.Context(), newPool(t, "&application_name=ended"), postgres.Config{Namespace: namespaceOf(server(t).URL())})
	must(t, err)
	defer store.Close()
	must(t, store.Commit(t.Context(), put("users", 0, 1)))
	execute(t, admin, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'ended'")
	await(t, admin, "count(*) = 0 FROM pg_stat_activity WHERE application_name = 'ended'")
	must(t, store.Commit(t.Context(), put("users", 1, 2)))
	wantCount(t, store, 2)
}
