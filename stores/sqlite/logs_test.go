package sqlite_test

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
)

func TestAFollowerLearnsOfAnotherStoresAppendsAndDrops(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	url := "sqlite:" + filepath.Join(t.TempDir(), "store")
	writer := servertest.Open(t, url, stores.Options{})
	reader := servertest.Open(t, url, stores.Options{ReadOnly: true})
	appendOne := func() error {
		return writer.Commit(ctx, &stores.Batch{
			Writes:  []stores.Write{{Space: "things", Key: []byte("k")}},
			Appends: []stores.Append{{Log: "log", Value: make([]byte, stores.LogTagSize)}},
		})
	}
	steps := []func() error{appendOne, appendOne, func() error { return writer.DropSpace(ctx, "log") }}
	results := make(chan error, len(steps))
	go func() {
		for _, err := range stores.FollowLog(ctx, reader, stores.LogStart{Log: "log"}) {
			results <- err
		}
	}()
	for i, want := range []error{nil, nil, stores.ErrTooOld} {
		time.Sleep(40 * time.Millisecond) // so that the follower waits
		if err := steps[i](); err != nil {
			t.Fatal(err)
		}
		if err := <-results; !errors.Is(err, want) {
			t.Fatalf("after step %d the follower got %v, want %v", i, err, want)
		}
	}
}
