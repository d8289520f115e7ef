package postgres_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/kvmap/kvmap/stores"
)

func openSnapshot(t *testing.T, store stores.Store) stores.Snapshot {
	t.Helper()
	snapshot, err := stores.OpenSnapshot(t.Context(), store)
	must(t, err)
	return snapshot
}

func wantSnapshotCount(t *testing.T, snapshot stores.Snapshot, want int, wantErr error) {
	t.Helper()
	if n, err := snapshot.Count(t.Context(), stores.Range{Space: "users"}); n != want || !errors.Is(err, wantErr) {
		t.Fatalf("the snapshot counts %d with error %v, want %d with %v", n, err, want, wantErr)
	}
}

func TestASnapshotIsLostWithItsConnection(t *testing.T) {
	store := open(t, server(t).URL()+"&application_name=lost_snapshot")
	must(t, store.Commit(t.Context(), put("users", 0, 3)))
	snapshot := openSnapshot(t, store)
	execute(t, newPool(t, ""), `SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
		WHERE application_name = 'lost_snapshot' AND state = 'idle in transaction'`)
	wantSnapshotCount(t, snapshot, 0, stores.ErrSnapshotLost)
	wantSnapshotCount(t, snapshot, 0, stores.ErrSnapshotLost)
	must(t, snapshot.Close())
	wantSnapshotCount(t, openSnapshot(t, store), 3, nil)
}

func TestASnapshotOutlivesAReadThatTimedOut(t *testing.T) {
	pool := newPool(t, "")
	store := borrow(t, pool, "timed_out")
	must(t, store.Commit(t.Context(), put("users", 0, 3)))
	snapshot := openSnapshot(t, store)
	must(t, store.Commit(t.Context(), put("users", 3, 5)))
	blocker, err := pool.Begin(t.Context())
	must(t, err)
	_, err = blocker.Exec(t.Context(), "LOCK kvmap_timed_out.users")
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err = snapshot.Count(ctx, stores.Range{Space: "users"})
	must(t, blocker.Rollback(t.Context()))
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v, want the context's error", err)
	}
	wantSnapshotCount(t, snapshot, 3, nil)
}

func TestASnapshotThatHasReadASpaceLetsItBeDropped(t *testing.T) {
	store := open(t, server(t).URL())
	must(t, store.Commit(t.Context(), put("users", 0, 3)))
	snapshot := openSnapshot(t, store)
	wantSnapshotCount(t, snapshot, 3, nil)
	must(t, store.DropSpace(t.Context(), "users"))
	wantSnapshotCount(t, snapshot, 0, stores.ErrSnapshotLost)
}

func TestSnapshotsLeaveAConnectionToWriters(t *testing.T) {
	limited := open(t, server(t).URL()+"&pool_max_conns=3&max_snapshots=100")
	openSnapshot(t, limited)
	openSnapshot(t, limited)
	shared := newPool(t, "&pool_max_conns=2")
	openSnapshot(t, borrow(t, shared, "first"))
	for name, store := range map[string]stores.Store{
		"max_snapshots":            limited,
		"a second store on a pool": borrow(t, shared, "second"),
		"a pool of one":            borrow(t, newPool(t, "&pool_max_conns=1"), "only"),
	} {
		if _, err := stores.OpenSnapshot(t.Context(), store); !errors.Is(err, stores.ErrNoSnapshots) {
			t.Errorf("%s: got %v, want ErrNoSnapshots", name, err)
		}
		must(t, store.Commit(t.Context(), put("users", 0, 1)))
	}
}

func TestMaxSnapshotsMustBePositive(t *testing.T) {
	for _, value := range []string{"0", "-1", "many"} {
		if _, err := stores.Open(t.Context(), server(t).URL()+"&max_snapshots="+value, stores.Options{}); !errors.Is(err, stores.ErrInvalid) {
			t.Errorf("max_snapshots=%s: got %v, want ErrInvalid", value, err)
		}
	}
}
