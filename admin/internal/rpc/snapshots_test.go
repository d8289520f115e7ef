package rpc

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/internal/cli/adminwire"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/memory"
)

func TestSnapshotsAreLimitedAndReleasedWhenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		store := memory.New()
		defer store.Close()
		var s snapshots
		ids := make([]string, maxSnapshots)
		for i := range ids {
			var err error
			if ids[i], err = s.open(ctx, store); err != nil {
				t.Fatal(err)
			}
		}
		if _, err := s.open(ctx, store); !errors.Is(err, stores.ErrUnavailable) {
			t.Errorf("past the limit got %v", err)
		}
		idle, _ := s.use(ids[1])
		for range 3 {
			time.Sleep(adminwire.SnapshotIdle / 2)
			if _, err := s.use(ids[0]); err != nil {
				t.Fatalf("the snapshot in use: %v", err)
			}
		}
		if _, err := s.use(ids[1]); !errors.Is(err, stores.ErrSnapshotLost) {
			t.Errorf("the idle snapshot: got %v", err)
		}
		if _, err := idle.Spaces(ctx); !errors.Is(err, stores.ErrClosed) {
			t.Errorf("the store still has the idle snapshot: got %v", err)
		}
		if _, err := s.open(ctx, store); err != nil {
			t.Errorf("afterwards got %v", err)
		}
	})
}
