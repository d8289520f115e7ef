package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kvmap/kvmap/internal/testing/servertest"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"kvmap": main}) }

func TestScripts(t *testing.T) { runScripts(t, "testdata") }

func TestScriptsOnServers(t *testing.T) {
	for _, engine := range []*servertest.Engine{servertest.Postgres, servertest.MongoDB} {
		t.Run(engine.String(), func(t *testing.T) {
			server := servertest.New(t, engine)
			runScripts(t, "testdata/server", "FIRST="+server.URL(), "SECOND="+server.URL())
		})
	}
}

func TestScriptsOnAerospike(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the tests that need a server")
	}
	url, _, _ := strings.Cut(os.Getenv("KVMAP_AEROSPIKE_URL"), "?")
	if url == "" {
		t.Skip("set KVMAP_AEROSPIKE_URL to aerospike://HOST/NAMESPACE")
	}
	runScripts(t, "testdata/aerospike", "SERVER="+url+"?durability=relaxed")
}

func runScripts(t *testing.T, dir string, vars ...string) {
	testscript.Run(t, testscript.Params{
		Dir: dir,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"seed": seed, "exits": exits, "damage": damage, "people": people, "members": members, "patients": patients, "shows": shows,
		},
		Setup: func(env *testscript.Env) error {
			env.Vars = append(append(env.Vars, "KVMAP_STORE=app.db", "GORACE=atexit_sleep_ms=0"), vars...)
			return nil
		},
	})
}

// exits CODE ARG... runs kvmap, which must end with that exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec("kvmap", args[1:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want the exit code %s", err, args[0])
	}
}

// people FILE N LAST writes N users, from the key 1 on, and then the line LAST.
func people(ts *testscript.TestScript, _ bool, args []string) {
	n, err := strconv.Atoi(args[1])
	ts.Check(err)
	var lines strings.Builder
	for id := 1; id <= n; id++ {
		fmt.Fprintf(&lines, `{"ID":%d,"Email":"p%[1]d@example.com","City":"Ostrava"}`+"\n", id)
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(lines.String()+args[2]), 0o600))
}
