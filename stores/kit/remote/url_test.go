package remote_test

import (
	"errors"
	"net/url"
	"reflect"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/remote"
)

func TestURLGivesItsParts(t *testing.T) {
	got, err := remote.ParseURL("x://ada:p%2F@ss@one,two:7,[::1]:8/3?namespace=app&durability=relaxed&own=1", "9", "own")
	want := &remote.URL{
		User: "ada", Password: "p/@ss", Addrs: []string{"one:9", "two:7", "[::1]:8"}, Path: "3",
		Settings: remote.Settings{Namespace: "app", Relaxed: true},
		Params:   url.Values{"namespace": {"app"}, "durability": {"relaxed"}, "own": {"1"}},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v and %v, want %+v", got, err, want)
	}
	if got, err := remote.ParseURL("x://one?tls=true", "9"); err != nil || got.TLS == nil || got.Relaxed || got.Namespace != "default" {
		t.Errorf("got %+v and %v, want TLS and the defaults", got, err)
	}
}

func TestBadURLNamesTheCauseAndHidesThePassword(t *testing.T) {
	for text, want := range map[string]string{
		"x:secret":                      "malformed",
		"x://":                          "malformed",
		"x://ada:secret":                "malformed",
		"x://ada:1/secret@host":         "malformed",
		"x://ada:1?secret@host":         "malformed",
		"x://ada:1#secret@host":         "malformed",
		"x://ada:secret%@host":          "malformed",
		"x://ada:secret@one,,two":       "malformed",
		"x://host?password=secret":      `unknown parameter "password"`,
		"x://host?namespace=":           "one value for namespace",
		"x://host?tls=true&tls=true":    "one value for tls",
		"x://host?namespace=a:b":        "a namespace is",
		"x://host?durability=secret":    "durability=relaxed",
		"x://host?tls=false":            "tls=true",
		"x://host?tls_ca=missing.pem":   "missing.pem",
		"x://host?tls_ca=url_test.go":   "no PEM certificate",
		"x://host?tls_cert=url_test.go": "tls_key",
	} {
		_, err := remote.ParseURL(text, "9")
		if !errors.Is(err, stores.ErrInvalid) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v, want ErrInvalid with %q", text, err, want)
		}
	}
}
