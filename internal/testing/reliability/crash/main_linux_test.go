package crash_test

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/kvmap/kvmap/internal/boltlimits"
	"github.com/kvmap/kvmap/internal/testing/reliability/crash"
	_ "github.com/kvmap/kvmap/stores/pebble"
	_ "github.com/kvmap/kvmap/stores/sqlite"
)

var engines = []string{"bolt", "pebble", "sqlite"}

// The stores are small, and would never reach a checkpoint at bolt's usual limits.
func TestMain(m *testing.M) {
	boltlimits.Lower()
	m.Run()
}

// scenario is an activity on an engine.
type scenario struct {
	crash.Activity
	engine string
}

func (s scenario) url(dir string) string { return s.engine + ":" + filepath.Join(dir, "store") }

const isolated = "KVMAP_TEST_ISOLATED"

// each runs a test on every scenario, each in a process of its own with these attributes.
// Under -short, each engine gets another one of the activities, as the seed decides.
func each(t *testing.T, attr *syscall.SysProcAttr, test func(*testing.T, scenario)) {
	first := crash.Random(t).IntN(len(crash.Activities))
	for i, engine := range engines {
		activities := crash.Activities
		if testing.Short() {
			activities = []crash.Activity{activities[(first+i)%len(activities)]}
		}
		for _, activity := range activities {
			t.Run(engine+"/"+activity.Name, func(t *testing.T) {
				isolate(t, attr, func() { test(t, scenario{activity, engine}) })
			})
		}
	}
}

// self returns a command that runs one test of this program.
func self(t *testing.T, test string, env ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+test+"$", "-test.v")
	for _, name := range []string{"long", "seed", "test.short", "test.timeout"} {
		cmd.Args = append(cmd.Args, "-"+name+"="+flag.Lookup(name).Value.String())
	}
	cmd.Env = slices.Concat(os.Environ(), env, []string{"GORACE=atexit_sleep_ms=0 halt_on_error=1"})
	return cmd
}

// isolate runs the body of a test in a process of its own, and logs the figures that it logged.
func isolate(t *testing.T, attr *syscall.SysProcAttr, body func()) {
	if os.Getenv(isolated) != "" {
		body()
		return
	}
	t.Parallel()
	cmd := self(t, t.Name(), isolated+"=1")
	cmd.SysProcAttr = attr
	output, err := cmd.CombinedOutput()
	switch {
	case cmd.Process == nil && attr != nil:
		unsupported(t, "user namespaces", err)
	case err != nil:
		t.Fatalf("%v\n%s", err, output)
	case bytes.Contains(output, []byte("--- SKIP")):
		t.Skipf("%s", output)
	}
	figures := regexp.MustCompile(`(working|rounds) \d.*`).Find(output)
	if figures == nil {
		t.Fatalf("no rounds were run:\n%s", output)
	}
	t.Logf("%s", figures)
}

// unsupported skips a test for which the machine lacks something. Under
// KVMAP_REQUIRE_CRASH_TESTS=1, as in CI, it fails the test instead.
func unsupported(t *testing.T, needed string, cause error) {
	t.Helper()
	if os.Getenv("KVMAP_REQUIRE_CRASH_TESTS") == "1" {
		t.Fatalf("this test is required, and needs %s: %v", needed, cause)
	}
	t.Skipf("this needs %s: %v", needed, cause)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func empty(t *testing.T, dir string) {
	t.Helper()
	must(t, os.RemoveAll(dir))
	must(t, os.Mkdir(dir, 0o700))
}

// checkCopy leaves the store in dir as it is, so that the next run has to recover it.
func (s scenario) checkCopy(t *testing.T, dir, scratch string, log *crash.Log) (midway bool, err error) {
	must(t, noneOpen(dir))
	empty(t, scratch)
	must(t, os.CopyFS(scratch, os.DirFS(dir)))
	return s.Check(t.Context(), s.url(scratch), log)
}

// noneOpen returns an error if this process has a file under dir open.
func noneOpen(dir string) error {
	descriptors, err := filepath.Glob("/proc/self/fd/*")
	for _, d := range descriptors {
		if path, _ := os.Readlink(d); strings.HasPrefix(path, dir) {
			return fmt.Errorf("%s was left open", path)
		}
	}
	return err
}
