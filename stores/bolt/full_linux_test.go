package bolt_test

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/bolt"
)

func withFileLimit(t *testing.T, size uint64, fn func()) {
	var usual syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: usual.Max}))
	defer func() { must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual)) }()
	fn()
}

func TestAFullDiskLosesNothing(t *testing.T) {
	// The limit covers the whole process, and so would break the log file that go test has it write.
	const inChild = "KVMAP_TEST_FILE_LIMIT"
	if os.Getenv(inChild) == "" {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), inChild+"=1")
		if output, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	path := tempPath(t)
	var err error
	withFileLimit(t, 20<<10, func() { _, err = bolt.Open(t.Context(), path, stores.Options{}) })
	if err == nil {
		t.Fatal("a store was created in 20 KiB")
	}
	s := open(t, path)
	must(t, s.Commit(t.Context(), entries(0, 100)))
	withFileLimit(t, 1<<20, func() { err = s.Commit(t.Context(), entries(0, 10_000)) })
	if err == nil || errors.Is(err, stores.ErrUnknownOutcome) {
		t.Errorf("the commit gave %v, want an error that says it did not happen", err)
	}
	wantCount(t, s, 100)
	must(t, s.Commit(t.Context(), entries(100, 1)))
	must(t, s.Close())
	wantCount(t, open(t, path), 101)
}
