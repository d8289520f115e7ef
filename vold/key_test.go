package vold

import (
	"net/url"
	"strings"
	"testing"
)

// FuzzKey checks that a key is refused, or else is in normal form and reads the
// same once it is written out again.
func FuzzKey(f *testing.F) {
	for _, seed := range []string{"k", "/k", "", ":", "/X//T:K", "host1/%2Fc%2Fs1%2F/:k1", "a/../b/./t:n:m...", "%2525", "%", "/%ff/k", "a+b%2B%3A"} {
		f.Add("/c", seed)
	}
	f.Fuzz(func(t *testing.T, path, text string) {
		first := request{scope: path, source: "caller"}
		second := request{scope: "/"}
		if first.addQueryForm(text) != nil {
			return
		}
		id := first.records[0].ID
		if s := id.Scope; s[0] != '/' || s[len(s)-1] != '/' || strings.Contains(s, "//") || strings.Contains(s, "/./") || strings.Contains(s, "/../") {
			t.Errorf("the scope is %q", s)
		}
		again := url.QueryEscape(id.Source) + id.key().queryForm()
		if err := second.readQuery(again); err != nil || len(second.records) != 1 || second.records[0].ID != id {
			t.Errorf("%q was written as %s, and read as %v with error %v", id, again, second.records, err)
		}
	})
}
