package bolt_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/kvmap/kvmap/internal/unlogged"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/bolt"
)

// insertion puts n keys, a step apart, and checks that each is absent.
func insertion(first, step, n int) *stores.Batch {
	b := new(stores.Batch)
	for i := range n {
		key := fmt.Appendf(nil, "%08d", first+i*step)
		b.Checks = append(b.Checks, stores.Check{Kind: stores.Absent, Space: "s", Key: key})
		b.Writes = append(b.Writes, stores.Write{Space: "s", Key: key, Value: make([]byte, 100)})
	}
	return b
}

func TestDraftIsCompleteOnlyOnceClosed(t *testing.T) {
	bolt.UseSmallTables(t)
	const commits, each = 30, 100
	dir := t.TempDir()
	path := filepath.Join(dir, "draft")
	s, err := bolt.Open(unlogged.With(t.Context()), path, stores.Options{})
	if err != nil {
		t.Fatal(err)
	}
	killed := filepath.Join(t.TempDir(), "killed")
	for i := range commits {
		if err := s.Commit(t.Context(), insertion(i*each, 1, each)); err != nil {
			t.Fatal(err)
		}
		if i > 0 {
			continue
		}
		content, err := os.ReadFile(path) // before any checkpoint
		if err := errors.Join(err, os.WriteFile(killed, content, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	if files, err := os.ReadDir(dir); err != nil || len(files) != 1 {
		t.Errorf("the draft's directory has %v, %v, want no log", files, err)
	}
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := bolt.Open(t.Context(), killed, stores.Options{}); !errors.Is(err, stores.ErrCorrupt) {
		t.Errorf("opening a draft that was not closed: %v, want ErrCorrupt", err)
	}

	s, err = bolt.Open(t.Context(), path, stores.Options{ReadOnly: true})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	if n, err := s.Count(t.Context(), stores.Range{Space: "s"}); err != nil || n != commits*each {
		t.Errorf("the closed draft has %d entries, %v, want %d", n, err, commits*each)
	}
}

func TestManyAbsentChecksFindOneTakenKey(t *testing.T) {
	const taken, n = 5000, 100
	s, err := bolt.Open(t.Context(), filepath.Join(t.TempDir(), "db"), stores.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	if err := s.Commit(t.Context(), insertion(taken, 1, 1)); err != nil {
		t.Fatal(err)
	}
	for _, step := range []int{1, -1} {
		for _, index := range []int{0, n / 2, n - 1} {
			err := s.Commit(t.Context(), insertion(taken-index*step, step, n))
			if failed, ok := errors.AsType[*stores.CheckError](err); !ok || failed.Index != index {
				t.Errorf("step %d: %v, want check %d to fail", step, err, index)
			}
		}
	}
	if err := s.Commit(t.Context(), insertion(taken-n+1, 2, n)); err != nil {
		t.Errorf("keys on both sides of a taken one: %v", err)
	}
}
