package main

import (
	"encoding/json"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/kvmap/kvmap/admin"
	"github.com/kvmap/kvmap/mapper"
)

func TestWatchFollowsAnotherProcessUntilInterrupted(t *testing.T) {
	t.Run("in a shared store", func(t *testing.T) { testWatch(t, "sqlite:", false) })
	t.Run("through its admin handler", func(t *testing.T) { testWatch(t, "bolt:", true) })
}

func testWatch(t *testing.T, scheme string, throughAdmin bool) {
	if runtime.GOOS == "windows" {
		t.Skip("a process cannot be sent an interrupt")
	}
	type note struct {
		_  struct{} `kv:"entity=notes,changes"`
		ID int64    `kv:"key"`
	}
	type widerNote struct {
		_    struct{} `kv:"entity=notes"`
		ID   int64    `kv:"key"`
		Text string
	}
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx := t.Context()
	url := scheme + filepath.Join(t.TempDir(), "app.db")
	db, err := mapper.Open(ctx, url)
	check(err)
	defer db.Close()
	notes, err := mapper.Register[note, int64](ctx, db)
	check(err)
	check(notes.Put(ctx, &note{ID: 1}))
	cursor, err := notes.Position(ctx)
	check(err)

	breakConnections := func() {}
	if throughAdmin {
		handler, err := admin.Handler(db, admin.Config{Token: "a-secret-of-some-length"})
		check(err)
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		t.Setenv("KVMAP_TOKEN", "a-secret-of-some-length")
		url = server.URL
		breakConnections = server.CloseClientConnections
	}
	cmd := exec.CommandContext(ctx, "kvmap", "watch", "notes", "--store", url, "--from", cursor)
	cmd.Stderr = os.Stderr
	stdout, err := cmd.StdoutPipe()
	check(err)
	check(cmd.Start())
	lines := json.NewDecoder(stdout)
	expect := func(want string) {
		t.Helper()
		var line struct{ New json.RawMessage }
		check(lines.Decode(&line))
		if string(line.New) != want {
			t.Fatalf("got %s, want %s", line.New, want)
		}
	}
	check(notes.Put(ctx, &note{ID: 2}))
	expect(`{"ID":2}`)
	breakConnections()
	wider, err := mapper.Register[widerNote, int64](ctx, db)
	check(err)
	check(wider.Put(ctx, &widerNote{ID: 3, Text: "added"}))
	expect(`{"ID":3,"Text":"added"}`)

	check(cmd.Process.Signal(os.Interrupt))
	check(cmd.Wait())
}
