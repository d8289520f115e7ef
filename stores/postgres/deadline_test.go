package postgres_test

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/postgres"
)

// lockTable stalls every call on a table until unlock.
func lockTable(t *testing.T, admin *pgxpool.Pool, table string) (unlock func()) {
	tx, err := admin.Begin(t.Context())
	must(t, err)
	_, err = tx.Exec(t.Context(), "LOCK TABLE "+table)
	must(t, err)
	unlock = sync.OnceFunc(func() { must(t, tx.Rollback(context.WithoutCancel(t.Context()))) })
	t.Cleanup(unlock)
	return unlock
}

func wantFirstConnection(t *testing.T, pool *pgxpool.Pool) {
	t.Helper()
	if got := pool.Stat().NewConnsCount(); got != 1 {
		t.Errorf("the pool has made %d connections, want 1", got)
	}
}

func TestCallThatIsGivenUpKeepsItsConnection(t *testing.T) {
	postgres.WaitLongForAnswers(t)
	admin := newPool(t, "")
	for name, call := range map[string]func(context.Context, stores.Store) error{
		"Commit": func(ctx context.Context, s stores.Store) error { return s.Commit(ctx, put("users", 0, 1)) },
		"Get":    func(ctx context.Context, s stores.Store) error { return s.Get(ctx, keys("users", 2), ignore) },
		"Scan": func(ctx context.Context, s stores.Store) error {
			_, err := s.Scan(ctx, []stores.Range{{Space: "users"}}, goOn)
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			pool := newPool(t, "&pool_max_conns=1")
			store := borrow(t, pool, "stalled")
			must(t, store.Commit(t.Context(), put("users", 0, 2)))
			for range 2 { // before and after the statements are prepared
				unlock := lockTable(t, admin, "kvmap_stalled.users")
				ctx, cancel := context.WithCancel(t.Context())
				done := make(chan error, 1)
				go func() { done <- call(ctx, store) }()
				await(t, admin, "count(*) > 0 FROM pg_locks WHERE NOT granted")
				cancel()
				err := <-done
				if !errors.Is(err, context.Canceled) {
					t.Errorf("got %v, want the context's error", err)
				}
				if name == "Commit" && !errors.Is(err, stores.ErrUnknownOutcome) {
					t.Errorf("got %v, want ErrUnknownOutcome", err)
				}
				unlock()
				must(t, call(t.Context(), store))
			}
			wantFirstConnection(t, pool)
		})
	}
}

func TestScanThatIsGivenUpHalfwayKeepsItsConnection(t *testing.T) {
	postgres.WaitLongForAnswers(t)
	pool := newPool(t, "&pool_max_conns=1")
	store := borrow(t, pool, "halfway")
	must(t, store.Commit(t.Context(), put("users", 0, 2000)))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := store.Scan(ctx, []stores.Range{{Space: "users"}}, func(int, stores.Entry) (bool, error) {
		cancel()
		return true, nil
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
	wantCount(t, store, 2000)
	wantFirstConnection(t, pool)
}

func TestDeadlineDuringThePoolsPingKeepsTheConnection(t *testing.T) {
	proxy := servertest.NewProxy(t, server(t))
	config, err := pgxpool.ParseConfig(server(t).BaseURL() + "&pool_max_conns=1")
	must(t, err)
	config.ConnConfig.Port = poolAt(t, proxy.URL()).Config().ConnConfig.Port
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return true }
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	must(t, err)
	t.Cleanup(pool.Close)
	store := borrow(t, pool, "ping")

	proxy.Hang()
	for range 3 {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		err := store.Get(ctx, keys("users", 1), ignore)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, want the context's error", err)
		}
	}
	proxy.Resume()
	wantCount(t, store, 0)
	wantFirstConnection(t, pool)
}

func TestCommitThatTheServerTimesOutKeepsItsConnection(t *testing.T) {
	postgres.WaitLongForAnswers(t)
	pool := newPool(t, "&pool_max_conns=1")
	store := borrow(t, pool, "impatient")
	must(t, store.Commit(t.Context(), put("users", 0, 1)))
	execute(t, pool, "SET lock_timeout = 1")
	unlock := lockTable(t, newPool(t, ""), "kvmap_impatient.users")
	err := store.Commit(t.Context(), put("users", 1, 2))
	if err == nil || errors.Is(err, stores.ErrUnknownOutcome) {
		t.Errorf("got %v, want a certain failure", err)
	}
	unlock()
	wantCount(t, store, 1)
	wantFirstConnection(t, pool)
}

func TestServerStopsARequestThatNobodyWaitsFor(t *testing.T) {
	admin := newPool(t, "")
	store := borrow(t, newPool(t, ""), "forsaken")
	must(t, store.Commit(t.Context(), put("users", 0, 1)))
	lockTable(t, admin, "kvmap_forsaken.users")
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- store.Commit(ctx, put("users", 1, 2)) }()
	await(t, admin, "count(*) > 0 FROM pg_locks WHERE NOT granted")
	cancel()
	if err := <-done; !errors.Is(err, stores.ErrUnknownOutcome) {
		t.Errorf("got %v, want ErrUnknownOutcome", err)
	}
	await(t, admin, "count(*) = 0 FROM pg_locks WHERE NOT granted OR locktype = 'advisory'")
}

// A connection that is used again must not give one call the answer to another.
func TestCallsThatEndAtAnyMomentLeaveRightAnswers(t *testing.T) {
	plain, _, _ := servertest.New(t, servertest.Postgres).ServeTLS(t)
	for name, url := range map[string]string{
		"TLS":       strings.Replace(plain, "sslmode=disable", "sslmode=require", 1),
		"PgBouncer": through(t, servertest.NewPgBouncer(t, server(t).Addr).Addr),
	} {
		t.Run(name, func(t *testing.T) {
			store := open(t, url+"&pool_max_conns=2")
			must(t, store.Commit(t.Context(), put("users", 0, 1)))
			var clients sync.WaitGroup
			for client := range 4 {
				clients.Go(func() {
					for i := client * 100; i < client*100+100 && !t.Failed(); i++ {
						writeAndReadInHaste(t, store, i)
					}
				})
			}
			clients.Wait()
		})
	}
}

// writeAndReadInHaste holds what a commit with a short deadline says against what is stored.
func writeAndReadInHaste(t *testing.T, store stores.Store, i int) {
	ctx, cancel := context.WithTimeout(t.Context(), rand.N(3*time.Millisecond))
	defer cancel()
	value := bytes.Repeat(key(i), 2000)
	commitErr := store.Commit(ctx, &stores.Batch{Writes: []stores.Write{{Space: "users", Key: key(i + 1), Value: value}}})
	found := false
	wanted := []stores.Key{{Space: "users", Bytes: key(i + 1)}}
	visit := func(_ int, e stores.Entry) error {
		found = true
		if !bytes.Equal(e.Value, value) {
			t.Errorf("key %d has another's value", i)
		}
		return nil
	}
	for _, err := range []error{commitErr, store.Get(ctx, wanted, visit)} {
		if err != nil && !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, want no error or the context's", err)
		}
	}
	if err := store.Get(t.Context(), wanted, visit); err != nil {
		t.Error(err)
	}
	if !errors.Is(commitErr, stores.ErrUnknownOutcome) && found != (commitErr == nil) {
		t.Errorf("key %d: stored is %t, but the commit's error is %v", i, found, commitErr)
	}
}
