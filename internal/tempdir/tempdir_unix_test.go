//go:build unix && !aix && !solaris

package tempdir

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestOnlyTheDirectoriesOfDeadProcessesAreRemoved(t *testing.T) {
	root := t.TempDir()
	t.Setenv("TMPDIR", root)
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	makeWithFile := func() *Dir {
		dir, err := Make()
		check(err)
		t.Cleanup(func() { check(dir.Remove()) })
		check(os.WriteFile(filepath.Join(dir.Path, "copy.db"), []byte("records"), 0o600))
		return dir
	}
	foreign := filepath.Join(root, "other")
	check(os.MkdirAll(filepath.Join(foreign, "files"), 0o700))
	live := makeWithFile()
	dead := makeWithFile()
	check(dead.locked.Close()) // as the kernel does for a process that is killed
	dead.locked = nil

	next := makeWithFile()
	got, err := filepath.Glob(filepath.Join(root, "*"))
	check(err)
	want := slices.Sorted(slices.Values([]string{foreign, live.Path, next.Path}))
	if !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}
