package main

import (
	"context"
	"net"
	"path/filepath"
	"testing"
	"time"

	"github.com/kvmap/kvmap/admin"
	"github.com/kvmap/kvmap/internal/cli/adminclient"
	"github.com/kvmap/kvmap/stores"
)

func TestItsHeartbeatsAreReadWhileItRuns(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended := make(chan error, 1)
	go func() {
		ended <- run(ctx, filepath.Join(t.TempDir(), "app.db"), listener, admin.Config{Token: "a-secret-of-some-length"})
	}()

	client, err := adminclient.New("http://"+listener.Addr().String()+"/admin", "a-secret-of-some-length", false)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	store, err := client.OpenLive(ctx)
	if err != nil {
		t.Fatal(err)
	}
	for beats := 0; beats < 2; time.Sleep(10 * time.Millisecond) {
		beats, err = store.Count(ctx, stores.Range{Space: "heartbeats"})
		if err != nil {
			t.Fatal(err)
		}
	}
	stop()
	if err := <-ended; err != nil {
		t.Error(err)
	}
}
