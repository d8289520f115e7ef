package mock_test

import (
	"errors"
	"testing"

	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

func TestSnapshotsAreLoggedAndStruck(t *testing.T) {
	store := mock.NewStore()
	store.On().Fail(stores.ErrSnapshotLost)
	store.On(mock.Snapshot).Fail(nil)
	if _, err := store.Snapshot(t.Context()); !errors.Is(err, mock.ErrInjected) {
		t.Fatalf("the first Snapshot: got %v, want the fault that names it", err)
	}
	snapshot, err := store.Snapshot(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if _, err := snapshot.Count(t.Context(), stores.Range{Space: "users"}); !errors.Is(err, stores.ErrSnapshotLost) {
		t.Errorf("Count: got %v, want the fault for any call", err)
	}
	if got := store.Calls().String(); got != "count users 1" {
		t.Errorf("Calls: %s", got)
	}
	if got := store.AllCalls().String(); got != "snapshot; snapshot; count users 1" {
		t.Errorf("AllCalls: %s", got)
	}
}
