package fileurl

import "testing"

func TestParse(t *testing.T) {
	for url, want := range map[string]URL{
		"app.db":                    {Bolt, "app.db", ""},
		"./at-10:00.db":             {Bolt, "./at-10:00.db", ""},
		`C:\app.db`:                 {Bolt, `C:\app.db`, ""},
		"BOLT:///data/what?.db":     {Bolt, "/data/what?.db", ""},
		"pebble:data/":              {Pebble, "data/", ""},
		"SQLite:app.db?namespace=a": {SQLite, "app.db", "?namespace=a"},
		"postgres://localhost/app":  {},
	} {
		got, isFile := Parse(url)
		if got != want || isFile != (want != URL{}) {
			t.Errorf("%s: got %v and %t, want %v", url, got, isFile, want)
		}
		if again, _ := Parse(got.At(got.Path)); isFile && again != got {
			t.Errorf("%s: written and read again, it is %v", url, again)
		}
	}
}
