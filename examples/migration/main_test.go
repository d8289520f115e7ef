package main

import (
	"path/filepath"
	"strings"
	"testing"
)

const (
	first  = "version 1: Ada Lovelace [{London} {Ockham}]\n"
	second = "version 2: Lovelace, Ada [{City:London} {City:Ockham}]\n"
	third  = "version 3: Ada has address 1, in London\nversion 3: Ada has address 2, in Ockham\n"
)

func TestFileGoesThroughThreeVersions(t *testing.T) {
	const want = first + second + third + "version 1 again: contacts: a migration has renamed it to people"
	var out strings.Builder
	if err := run(t.Context(), &out, filepath.Join(t.TempDir(), "contacts.db")); err != nil || !strings.HasPrefix(out.String(), want) {
		t.Errorf("got error %v and\n%swant\n%s", err, &out, want)
	}
}

func TestAVersionCanBeSkipped(t *testing.T) {
	var out strings.Builder
	path := filepath.Join(t.TempDir(), "contacts.db")
	for _, v := range []version{version1, version3} {
		if err := v.start(t.Context(), &out, path); err != nil {
			t.Fatal(err)
		}
	}
	if want := first + third; out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}
