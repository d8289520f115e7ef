package bolt_test

import (
	"errors"
	"testing"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/bolt"
)

func TestCheckpointsGoOnBesideASnapshot(t *testing.T) {
	bolt.UseSmallTables(t)
	s := open(t, tempPath(t))
	must(t, s.Commit(t.Context(), entries(0, 100)))
	snapshot, err := s.Snapshot(t.Context())
	must(t, err)
	for i := range 20 {
		must(t, s.Commit(t.Context(), entries(i*200, 200)))
	}
	must(t, s.DropSpace(t.Context(), "s")) // which flushes the log
	if n, err := snapshot.Count(t.Context(), stores.Range{Space: "s"}); n != 100 || err != nil {
		t.Errorf("the snapshot counts %d (%v), want 100", n, err)
	}
}

func TestAFileThatOutgrowsItsMapEndsSnapshots(t *testing.T) {
	bolt.UseSmallMap(t)
	s := open(t, tempPath(t))
	var snapshots []stores.Snapshot
	for i := range 2 {
		must(t, s.Commit(t.Context(), entries(i, 1)))
		snapshot, err := s.Snapshot(t.Context())
		must(t, err)
		snapshots = append(snapshots, snapshot)
	}
	must(t, s.Commit(t.Context(), entries(0, 10_000)))
	must(t, s.DropSpace(t.Context(), "s")) // which flushes the log
	for _, snapshot := range snapshots {
		if _, err := snapshot.Count(t.Context(), stores.Range{Space: "s"}); !errors.Is(err, stores.ErrSnapshotLost) {
			t.Errorf("got %v, want ErrSnapshotLost", err)
		}
		must(t, snapshot.Close())
	}
}
