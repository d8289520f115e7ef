package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kvmap/kvmap/internal/cli/status"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

// runOperateScripts runs the scripts of a folder, each with the variables that vars returns.
func runOperateScripts(t *testing.T, dir string, vars func() []string) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/operate/" + dir,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"seed": seed, "exits": exits, "damage": damage, "people": people, "patients": patients, "shows": shows, "killed": killed,
			"towns": towns, "lastcursor": lastCursor, "abandonlock": abandonLock, "killrestore": killRestore,
		},
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, "KVMAP_STORE=app.db", "GORACE=atexit_sleep_ms=0")
			env.Vars = append(env.Vars, vars()...)
			return nil
		},
	})
}

func TestOperateFiles(t *testing.T) {
	t.Parallel()
	runOperateScripts(t, "files", func() []string { return nil })
}

func TestOperateEachStore(t *testing.T) {
	t.Parallel()
	for name, store := range map[string]string{"bolt": "app.db", "sqlite": "sqlite:app.sqlite"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			runOperateScripts(t, "each", func() []string { return []string{"KVMAP_STORE=" + store} })
		})
	}
}

func TestOperateAServer(t *testing.T) {
	t.Parallel()
	server := servertest.New(t, servertest.Postgres)
	vars := func() []string {
		full := server.URL()
		password := url.UserPassword("", servertest.Password).String()
		return []string{"KVMAP_STORE=" + full, "BARE=" + strings.Replace(full, password, "", 1), "PASSWORD=" + servertest.Password}
	}
	runOperateScripts(t, "each", vars)
	runOperateScripts(t, "server", vars)
}

// towns URL applies the step that killed URL … migration begins.
func towns(ts *testscript.TestScript, _ bool, args []string) {
	store, err := stores.Open(context.Background(), storeURL(ts, args[0]), stores.Options{})
	ts.Check(err)
	ts.Check(errors.Join(startWork(context.Background(), ts, store, []string{"migration"}), store.Close()))
}

// lastcursor NAME sets a variable to the cursor of the last change that was printed.
func lastCursor(ts *testscript.TestScript, _ bool, args []string) {
	lines := bytes.Split(bytes.TrimSpace([]byte(ts.ReadFile("stdout"))), []byte("\n"))
	var change struct{ Cursor string }
	ts.Check(json.Unmarshal(lines[len(lines)-1], &change))
	ts.Setenv(args[0], change.Cursor)
}

// abandonlock URL NAME takes a lock for a day, and does not release it.
func abandonLock(ts *testscript.TestScript, _ bool, args []string) {
	ctx := context.Background()
	db, err := mapper.Open(ctx, storeURL(ts, args[0]))
	ts.Check(err)
	locks, err := kv.OpenLocks(ctx, db, kv.Lease(24*time.Hour))
	ts.Check(err)
	_, err = locks.TryLock(ctx, args[1])
	ts.Check(errors.Join(err, db.Close()))
}

// killrestore BACKUP starts a restore into a server, and kills its process once it has closed an entity.
func killRestore(ts *testscript.TestScript, _ bool, args []string) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	destination := ts.Getenv("KVMAP_STORE")
	store, err := stores.Open(ctx, destination, stores.Options{ReadOnly: true})
	ts.Check(err)
	defer store.Close()
	cmd := exec.CommandContext(ctx, "kvmap", "restore", ts.MkAbs(args[0]), "--yes", "--store", destination)
	cmd.Stderr = os.Stderr
	ts.Check(cmd.Start())
	for {
		work, err := status.Unfinished(ctx, core.New(store))
		ts.Check(err)
		if len(work) > 0 && len(work[0].Entities) > 0 {
			break
		}
	}
	ts.Check(cmd.Process.Kill())
	if cmd.Wait() == nil {
		ts.Fatalf("the restore ended before it was killed")
	}
}
