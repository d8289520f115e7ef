package pebble_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/pebble"
)

// wantCache checks the size in Pebble's own record of the options that it runs with.
func wantCache(t *testing.T, dir string, size int64) {
	t.Helper()
	files := glob(t, dir, "OPTIONS-*")
	text, err := os.ReadFile(files[len(files)-1])
	must(t, err)
	if want := fmt.Sprintf(" cache_size=%d\n", size); !strings.Contains(string(text), want) {
		t.Errorf("Pebble's options lack %q:\n%s", want, text)
	}
}

func TestTheCacheCanBeSizedAtEachOpen(t *testing.T) {
	const batches = 30 // more than the smallest write buffer holds
	dir := tempDir(t)
	sizes := []struct {
		query string
		bytes int64
	}{{"?cache_size=2GiB", 2 << 30}, {"?cache_size=8MiB", 8 << 20}, {"", 192 << 20}, {"?cache_size=1024GiB", 1 << 40}}
	for i, size := range sizes {
		s, err := stores.Open(t.Context(), "pebble:"+dir+size.query, stores.Options{})
		must(t, err)
		for j := range batches {
			must(t, s.Commit(t.Context(), batch(i*batches+j)))
		}
		if got, want := batchesIn(t, s), (i+1)*batches; got != want {
			t.Errorf("with %q the store has %d batches, want %d", size.query, got, want)
		}
		must(t, s.Close())
		wantCache(t, dir, size.bytes)
	}
	s, err := pebble.New(t.Context(), dir, pebble.Config{CacheSize: 64 << 20})
	must(t, err)
	must(t, s.Close())
	wantCache(t, dir, 64<<20)
}

func TestABadCacheSizeIsRefusedAndCreatesNothing(t *testing.T) {
	dir := tempDir(t)
	refused := func(input any, err error, want string) {
		t.Helper()
		if !errors.Is(err, stores.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want ErrInvalid with %q", input, err, want)
		}
	}
	for value, want := range map[string]string{
		"": "such as 512MiB", "512": "such as 512MiB", "1GB": "such as 512MiB", "1.5GiB": "such as 512MiB",
		"0MiB": "such as 512MiB", "-1GiB": "such as 512MiB", "17179869185GiB": "such as 512MiB",
		"7MiB": "from 8 MiB to 1 TiB", "1025GiB": "from 8 MiB to 1 TiB",
		"1GiB&cache_size=2GiB": "one value", "1GiB&sync=no": `unknown parameter "sync"`, "%zz": "parameters",
	} {
		_, err := stores.Open(t.Context(), "pebble:"+dir+"?cache_size="+value, stores.Options{})
		refused(value, err, want)
	}
	for _, size := range []int64{-1, 512, 1<<40 + 1} {
		_, err := pebble.New(t.Context(), dir, pebble.Config{CacheSize: size})
		refused(size, err, "from 8 MiB to 1 TiB")
	}
	if made := glob(t, filepath.Dir(dir), "*"); len(made) > 0 {
		t.Errorf("created %v", made)
	}
}

func TestAMisspeltParameterDoesNotOpenANewStore(t *testing.T) {
	dir := tempDir(t)
	must(t, open(t, dir).Close())
	_, err := stores.Open(t.Context(), "pebble:"+dir+"?cache=1GiB", stores.Options{})
	if !errors.Is(err, stores.ErrInvalid) || !strings.Contains(err.Error(), `unknown parameter "cache"`) {
		t.Errorf("got %v, want an unknown parameter", err)
	}
}

func TestADirectoryMayHaveAQuestionMarkInItsName(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("not on Windows")
	}
	for _, test := range []struct {
		name, suffix string
		exists       bool
	}{
		{name: "what?"},
		{name: "a?b"},
		{name: "a?b=c"},
		{name: "a?b=c", suffix: "?cache_size=1GiB"},
		{name: "a?cache_size=1GiB", suffix: "/"},
		{name: "a?cache_size=1GiB", exists: true},
		{name: "a?cache_size=big", exists: true},
	} {
		dir := filepath.Join(t.TempDir(), test.name)
		if test.exists {
			must(t, open(t, dir).Close())
		}
		s, err := stores.Open(t.Context(), "pebble:"+dir+test.suffix, stores.Options{})
		must(t, err)
		must(t, errors.Join(s.Commit(t.Context(), batch(0)), s.Close()))
		if batchesIn(t, open(t, dir)) != 1 {
			t.Errorf("%+v: the commit went to another directory", test)
		}
	}
}
