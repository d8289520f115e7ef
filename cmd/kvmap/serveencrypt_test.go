package main

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/internal/cli/keyfile"
	"github.com/kvmap/kvmap/vold"
)

func TestServeEncryptsWhatItHas(t *testing.T) {
	inEmptyFolder(t)
	if err := keyfile.Create("vold.key"); err != nil {
		t.Fatal(err)
	}
	refuses := func(cause string, args ...string) {
		t.Helper()
		if err := runServe(t.Context(), io.Discard, args...); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%v: got %v, want %q", args, err, cause)
		}
	}
	refuses("--encrypt needs a key", "--encrypt")
	refuses("add --encrypt", "--key-file", "vold.key")

	whileServing(t, nil, func(url string) {
		if err := (&vold.Client{URL: url}).Put(t.Context(), announced); err != nil {
			t.Error(err)
		}
	})
	whileServing(t, []string{"--encrypt", "--key-file", "vold.key"}, func(url string) {
		client := vold.Client{URL: url}
		if got, err := client.Get(t.Context(), announced.Key); len(got) != 1 || got[0].Values[0] != "v1" {
			t.Errorf("got %v and error %v", got, err)
		}
		if err := client.Put(t.Context(), vold.Entry{Key: announced.Key, Values: []string{"hidden-value"}}); err != nil {
			t.Error(err)
		}
	})
	if file, err := os.ReadFile("vold.db"); err != nil || strings.Contains(string(file), "hidden-value") {
		t.Errorf("the file has the value, or the error %v", err)
	}
	refuses("encrypt")
}
