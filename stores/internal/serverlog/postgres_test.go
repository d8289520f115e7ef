package serverlog_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
)

// postgresAdmin returns a new store's URL and schema, and a connection to its server.
func postgresAdmin(t *testing.T) (url, schema string, conn *pgx.Conn) {
	server := servertest.Shared(t, servertest.Postgres)
	conn, err := pgx.Connect(t.Context(), server.BaseURL())
	must(t, err)
	t.Cleanup(func() { _ = conn.Close(context.WithoutCancel(t.Context())) })
	url = server.URL()
	_, namespace, _ := strings.Cut(url, "namespace=")
	namespace, _, _ = strings.Cut(namespace, "&")
	return url, "kvmap_" + namespace, conn
}

func execute(t *testing.T, conn *pgx.Conn, sql string) {
	t.Helper()
	_, err := conn.Exec(t.Context(), sql)
	must(t, err)
}

func TestPostgresListensOnceAndOnlyWhileFollowed(t *testing.T) {
	t.Parallel()
	url, schema, conn := postgresAdmin(t)
	store := open(t, url+"&pool_max_conns=1&application_name="+schema)
	awaitListeners := func(want int) {
		eventually(t, fmt.Sprint(want, " connections listen"), func() bool {
			var got int
			const count = `SELECT count(*) FROM pg_stat_activity WHERE application_name = $1 AND query ~ '^(LISTEN|-- ping)'`
			must(t, conn.QueryRow(t.Context(), count, schema).Scan(&got))
			return got == want
		})
	}
	followers := []*follower{follow(t, store, stores.LogStart{}), follow(t, store, stores.LogStart{})}
	awaitListeners(1)
	execute(t, conn, "LISTEN "+schema)
	appendTexts(t, open(t, url), "a")
	for _, f := range followers {
		f.want("a")
		f.stop()
	}
	awaitListeners(0)

	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	notification, err := conn.WaitForNotification(ctx)
	must(t, err)
	if notification.Payload != "log" {
		t.Errorf("the notification names %q", notification.Payload)
	}
}

func TestPostgresLogsWorkThroughPgBouncer(t *testing.T) {
	t.Parallel()
	server := servertest.Shared(t, servertest.Postgres)
	raceForKeys(t, strings.Replace(server.URL(), server.Addr, servertest.NewPgBouncer(t, server.Addr).Addr, 1))
}

func TestPostgresFollowerWorksOnAStandby(t *testing.T) {
	t.Parallel()
	primary := servertest.New(t, servertest.Postgres)
	standby := servertest.NewStandby(t, primary)
	url := primary.URL()
	writer := open(t, url)
	reader := servertest.Open(t, strings.Replace(url, primary.Addr, standby.Addr, 1), stores.Options{ReadOnly: true})
	f := follow(t, reader, stores.LogStart{})
	for _, text := range []string{"a", "b"} {
		appendTexts(t, writer, text)
		f.want(text)
	}
}

func TestPostgresCommitFailsNoneThatShareItsTransaction(t *testing.T) {
	t.Parallel()
	url, schema, conn := postgresAdmin(t)
	store := open(t, url)
	appendTexts(t, store, "first")
	execute(t, conn, "ALTER TABLE "+schema+".records ADD CHECK (key <> 'key bad')")
	var wg sync.WaitGroup
	for w := range 16 {
		wg.Go(func() {
			name := fmt.Sprint(w)
			if w%4 == 0 {
				name = "bad"
			}
			for range 5 {
				err := store.Commit(t.Context(), change(name, name))
				if (err != nil) != (name == "bad") || errors.Is(err, stores.ErrUnknownOutcome) {
					t.Errorf("the commit of %s: %v", name, err)
				}
			}
		})
	}
	wg.Wait()
	n, err := store.Count(t.Context(), stores.Range{Space: "log", End: []byte(stores.LogEndKey)})
	if want := 1 + 12*5; n != want || err != nil {
		t.Errorf("the log has %d entries, with the error %v: want %d", n, err, want)
	}
}

func TestPostgresCommitsThatAreStuckHoldUpNoOther(t *testing.T) {
	t.Parallel()
	url, schema, conn := postgresAdmin(t)
	store := open(t, url)
	appendTexts(t, store, "locked")
	execute(t, conn, "BEGIN; SELECT FROM "+schema+".records FOR UPDATE")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var stuck sync.WaitGroup
	for n := range 3 { // the last is in a group
		stuck.Go(func() {
			if err := store.Commit(ctx, change("locked", "late")); !errors.Is(err, context.Canceled) || !errors.Is(err, stores.ErrUnknownOutcome) {
				t.Errorf("got %v, want a cancelled commit whose outcome is unknown", err)
			}
		})
		eventually(t, "the commit waits", func() bool {
			var waiting int
			const count = `SELECT count(*) FROM pg_locks WHERE NOT granted AND (pg_backend_pid() = ANY (pg_blocking_pids(pid))
				OR EXISTS (SELECT FROM unnest(pg_blocking_pids(pid)) b WHERE pg_backend_pid() = ANY (pg_blocking_pids(b))))`
			must(t, conn.QueryRow(t.Context(), count).Scan(&waiting))
			return waiting > n
		})
	}
	appendTexts(t, store, "free")
	cancel()
	stuck.Wait()
	execute(t, conn, "ROLLBACK")
	follow(t, store, stores.LogStart{}).want("locked", "free")
}

func TestPostgresWritesNothingIfALogIsDamaged(t *testing.T) {
	t.Parallel()
	url, schema, conn := postgresAdmin(t)
	store := open(t, url)
	appendTexts(t, store, "first")
	execute(t, conn, "DELETE FROM "+schema+".records; UPDATE "+schema+".log SET value = 'short'")
	wantDamagedEnd(t, store)
}

// wantDamagedEnd expects a commit to be refused, and no record to exist.
func wantDamagedEnd(t *testing.T, store stores.Store) {
	t.Helper()
	if err := store.Commit(t.Context(), change("a", "a")); !errors.Is(err, stores.ErrCorrupt) {
		t.Errorf("got %v, want ErrCorrupt", err)
	}
	if n, err := store.Count(t.Context(), stores.Range{Space: "records"}); n != 0 || err != nil {
		t.Errorf("counted %d records, with the error %v", n, err)
	}
}
