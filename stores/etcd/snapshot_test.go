package etcd_test

import (
	"testing"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
)

func TestCompactionEndsASnapshot(t *testing.T) {
	server := servertest.Shared(t, servertest.Etcd)
	store := servertest.Open(t, server.URL(), stores.Options{})
	must(t, commit(t, store, put("a", 0)))
	snapshot, err := stores.OpenSnapshot(t.Context(), store)
	must(t, err)
	must(t, commit(t, store, put("b", 0)))
	client := connect(t, server)
	latest, err := client.Get(t.Context(), "kvmap/")
	must(t, err)
	_, err = client.Compact(t.Context(), latest.Header.Revision)
	must(t, err)

	_, err = snapshot.Count(t.Context(), stores.Range{Space: "a"})
	wantError(t, err, stores.ErrSnapshotLost, "--auto-compaction-retention")
	_, err = snapshot.Scan(t.Context(), []stores.Range{{Space: "a"}}, func(int, stores.Entry) (bool, error) { return true, nil })
	wantError(t, err, stores.ErrSnapshotLost, "compacted")
}
