package stores_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/stores"
)

// opened is how the drivers of these tests report what they were given.
type opened struct {
	url  string
	opts stores.Options
}

func (o opened) Error() string { return "opened " + o.url }

func report(_ context.Context, url string, opts stores.Options) (stores.Store, error) {
	return nil, opened{url, opts}
}

func init() {
	stores.Register("bolt", report)
	stores.Register("echo+tls", report)
}

func TestOpenPicksTheDriverByScheme(t *testing.T) {
	for url, want := range map[string]string{
		"echo+tls://Host/a:b": "echo+tls://Host/a:b",
		"ECHO+tls://Host":     "echo+tls://Host",
		"bolt:my:file":        "bolt:my:file",
		"app.db":              "bolt:app.db",
		"./my:file":           "bolt:./my:file",
		"/var/my:file":        "bolt:/var/my:file",
		`C:\data\app.db`:      `bolt:C:\data\app.db`,
	} {
		opts := stores.Options{ReadOnly: true}
		if _, err := stores.Open(t.Context(), url, opts); !errors.Is(err, opened{want, opts}) {
			t.Errorf("Open(%q): got %v, want it opened read-only as %s", url, err, want)
		}
	}
}

func TestUnknownSchemeListsDriversAndHidesThePassword(t *testing.T) {
	_, err := stores.Open(t.Context(), "nosuch://ada:secret@host", stores.Options{})
	if !errors.Is(err, stores.ErrUnsupported) {
		t.Fatalf("got %v, want ErrUnsupported", err)
	}
	if text := err.Error(); !strings.Contains(text, "nosuch") || !strings.Contains(text, "bolt, echo+tls") || strings.Contains(text, "secret") {
		t.Errorf("got %q, want the scheme and the drivers, without the password", text)
	}
}

func TestAServersAddressIsNotTakenForAPath(t *testing.T) {
	for _, url := range []string{
		"host=127.0.0.1 user=app password=secret dbname=shop", "127.0.0.1:6379", "127.0.0.1:6379/2", ":secret@127.0.0.1:6379",
		" postgres://ada:secret@host/db", `"postgres://ada:secret@host/db"`, "postgres//ada:secret@host/db", " pebble:data",
	} {
		if _, err := stores.Open(t.Context(), url, stores.Options{}); !errors.Is(err, stores.ErrInvalid) || strings.Contains(err.Error(), "secret") {
			t.Errorf("Open(%q): got %v, want ErrInvalid without the password", url, err)
		}
	}
}

func TestEmptyURLIsRefused(t *testing.T) {
	if _, err := stores.Open(t.Context(), "", stores.Options{}); !errors.Is(err, stores.ErrInvalid) {
		t.Errorf("got %v, want ErrInvalid", err)
	}
}

func TestCancelledOpenReachesNoDriver(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := stores.Open(ctx, "app.db", stores.Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want context.Canceled", err)
	}
}

func TestSchemeCannotBeRegisteredTwice(t *testing.T) {
	defer func() {
		if text, _ := recover().(string); !strings.Contains(text, "echo+tls") {
			t.Errorf("got panic %q, want one that names the scheme", text)
		}
	}()
	stores.Register("echo+tls", report)
}
