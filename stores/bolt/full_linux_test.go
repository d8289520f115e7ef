package bolt_test

import (
	"errors"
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
