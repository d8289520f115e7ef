package main

import (
	"path/filepath"
	"strings"
	"testing"
)

const wantReads = `
Everyone, with an eager join:
  1 ada@example.com, Prague: [Na Kampě 1] [Celetná 12]
  2 grace@example.com, Prague: [Karlova 8]
  3 alan@example.com, Brno: [Veveří 95]

Those in Prague, with a lazy join:
  1 ada@example.com, Prague: [Na Kampě 1] [Celetná 12]
  2 grace@example.com, Prague: [Karlova 8]

User 3 twice, through the cache:
  3 alan@example.com, Brno: [Veveří 95]
    cache hits: 1, misses: 1
  3 alan@example.com, Brno: [Veveří 95]
    cache hits: 2, misses: 0
`

func TestASecondRunFindsTheSameUsers(t *testing.T) {
	path := filepath.Join(t.TempDir(), "quickstart.db")
	for _, first := range []string{"Saved 3 users in " + path + ".\n", "The users are in " + path + " already.\n"} {
		var out strings.Builder
		if err := run(t.Context(), &out, path); err != nil {
			t.Fatal(err)
		}
		if got, want := out.String(), first+wantReads; got != want {
			t.Errorf("got:\n%s\nwant:\n%s", got, want)
		}
	}
}
