package postgres_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/postgres"
)

func onPool(t *testing.T, pool *pgxpool.Pool) stores.Store {
	t.Helper()
	store, err := postgres.New(t.Context(), pool, postgres.Config{})
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	return store
}

// settled repeats a call while it meets connections that a restart has broken.
func settled(call func() error) (err error) {
	for range 20 {
		err = call()
		if !errors.Is(err, stores.ErrUnknownOutcome) {
			break
		}
	}
	return err
}

func wantRefusal(t *testing.T, err error, cause string) {
	t.Helper()
	if !errors.Is(err, stores.ErrUnsupported) || !strings.Contains(fmt.Sprint(err), cause) {
		t.Errorf("got %v, want an ErrUnsupported that says %q", err, cause)
	}
}

func wantReadsAndWritesRefused(t *testing.T, store stores.Store, cause string) {
	t.Helper()
	wantRefusal(t, store.Get(t.Context(), keys("users", 1), func(int, stores.Entry) error {
		t.Error("an entry was visited")
		return nil
	}), cause)
	wantRefusal(t, settled(func() error { return store.Commit(t.Context(), put("users", 9, 10)) }), cause)
}

func TestSwitchover(t *testing.T) {
	a := servertest.New(t, servertest.Postgres)
	must(t, open(t, a.BaseURL()).Commit(t.Context(), put("users", 0, 1)))
	b := servertest.NewStandby(t, a)
	both := strings.Replace(a.BaseURL(), a.Addr, a.Addr+","+b.Addr, 1)
	readOnly := stores.Options{ReadOnly: true}
	reader := servertest.Open(t, both, readOnly)
	following := map[string]stores.Store{
		"a URL with both hosts":               open(t, both),
		"a pool that asks for a writable one": onPool(t, poolAt(t, both+"&target_session_attrs=read-write")),
	}
	stranded := map[string]stores.Store{
		"a URL with one host":       open(t, a.BaseURL()),
		"a pool that takes any one": onPool(t, poolAt(t, both)),
		"a pooler":                  open(t, servertest.NewPgBouncer(t, a.Addr).BaseURL()+"&default_query_exec_mode=exec"),
	}

	servertest.Switchover(t, a, b)
	execute(t, poolAt(t, a.BaseURL()), "SELECT pg_wal_replay_pause()")
	must(t, open(t, b.BaseURL()).Commit(t.Context(), put("users", 1, 2)))

	for name, store := range following {
		t.Run(name+" finds the primary", func(t *testing.T) {
			wantCount(t, store, 2)
			must(t, settled(func() error { return store.Commit(t.Context(), put("users", 1, 2)) }))
		})
	}
	for name, store := range stranded {
		t.Run(name+" says why it fails", func(t *testing.T) { wantReadsAndWritesRefused(t, store, "standby") })
	}
	t.Run("a read-only store finds the primary", func(t *testing.T) { wantCount(t, reader, 2) })
	t.Run("Open finds the primary", func(t *testing.T) { wantCount(t, open(t, both), 2) })
	t.Run("a read-only store can ask for the standby", func(t *testing.T) {
		wantCount(t, servertest.Open(t, a.BaseURL(), readOnly), 1)
		wantCount(t, servertest.Open(t, both+"&target_session_attrs=any", readOnly), 1)
	})
	t.Run("without a primary", func(t *testing.T) {
		b.Stop()
		wantReadsAndWritesRefused(t, following["a URL with both hosts"], "standby")
		_, err := reader.Count(t.Context(), stores.Range{Space: "users"})
		wantRefusal(t, err, "standby")
		if !errors.Is(err, stores.ErrUnavailable) {
			t.Errorf("got %v, want ErrUnavailable too", err)
		}
		wantCount(t, servertest.Open(t, both, readOnly), 1)
	})
}

func TestWritesLeaveAServerThatWasMadeReadOnly(t *testing.T) {
	old := servertest.New(t, servertest.Postgres)
	url := server(t).URL()
	both := open(t, strings.Replace(url, server(t).Addr, old.Addr+","+server(t).Addr, 1))
	single := open(t, old.BaseURL())
	must(t, both.Commit(t.Context(), put("users", 0, 1)))

	admin := poolAt(t, old.BaseURL())
	execute(t, admin, "ALTER SYSTEM SET default_transaction_read_only = on")
	execute(t, admin, "SELECT pg_reload_conf()")
	await(t, admin, "current_setting('transaction_read_only') = 'on'")
	awaitFailure(t, func() error { return single.Commit(t.Context(), put("users", 0, 1)) })

	wantRefusal(t, single.Commit(t.Context(), put("users", 0, 1)), "read-only")
	must(t, both.Commit(t.Context(), put("users", 1, 3)))
	wantCount(t, open(t, url), 2)
}

// awaitFailure repeats a call until a reloaded setting has reached its connection.
func awaitFailure(t *testing.T, call func() error) {
	t.Helper()
	for range 1000 {
		if call() != nil {
			return
		}
	}
	t.Fatal("the call keeps succeeding")
}

func TestServerThatStopsBeingDurableIsRefused(t *testing.T) {
	own := servertest.New(t, servertest.Postgres)
	admin := poolAt(t, own.BaseURL())
	relaxed := open(t, own.BaseURL()+"&durability=relaxed")
	must(t, relaxed.Commit(t.Context(), put("users", 0, 1)))
	strict := map[string]stores.Store{
		"a URL":    open(t, own.BaseURL()),
		"a pool":   onPool(t, poolAt(t, own.BaseURL())),
		"a pooler": open(t, servertest.NewPgBouncer(t, own.Addr).BaseURL()+"&default_query_exec_mode=exec"),
	}
	execute(t, admin, "ALTER SYSTEM SET fsync = off")
	must(t, own.Restart())
	for name, store := range strict {
		t.Run(name, func(t *testing.T) {
			wantReadsAndWritesRefused(t, store, "fsync")
			wantRefusal(t, store.DropSpace(t.Context(), "users"), "fsync")
			wantCount(t, relaxed, 1)
		})
	}
}

func TestCommitIsRefusedWhileItsConnectionIsNotDurable(t *testing.T) {
	pool := newPool(t, "&pool_max_conns=1")
	store := borrow(t, pool, "async")
	must(t, store.Commit(t.Context(), put("users", 0, 1)))
	execute(t, pool, "SET synchronous_commit = off")
	wantRefusal(t, store.Commit(t.Context(), put("users", 1, 2)), "synchronous_commit")
	execute(t, pool, "RESET synchronous_commit")
	wantCount(t, store, 1)
	must(t, store.Commit(t.Context(), put("users", 1, 2)))
}
