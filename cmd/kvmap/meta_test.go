package main

import (
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestACommandThatWritesMendsABboltMetaPage(t *testing.T) {
	path := filepath.Join(t.TempDir(), "app.db")
	exits := func(want int, args ...string) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "kvmap", append(args, "--store", path)...)
		out, err := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != want {
			t.Fatalf("%s: got %v, want the exit code %d: %s", args[0], err, want, out)
		}
	}
	exits(0, "import", "testdata/notes.jsonl")
	damageLaterMeta(t, path)
	exits(5, "verify")
	exits(0, "reindex")
	exits(0, "verify")
	exits(0, "get", "notes", "1")
}

func damageLaterMeta(t *testing.T, path string) {
	t.Helper()
	const pageSizeOffset, rootOffset, txIDOffset = 24, 32, 64
	file, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	later := file
	second := file[binary.NativeEndian.Uint32(file[pageSizeOffset:]):]
	if binary.NativeEndian.Uint64(second[txIDOffset:]) > binary.NativeEndian.Uint64(file[txIDOffset:]) {
		later = second
	}
	later[rootOffset] ^= 1
	if err := os.WriteFile(path, file, 0o600); err != nil {
		t.Fatal(err)
	}
}
