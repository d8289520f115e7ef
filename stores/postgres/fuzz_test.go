package postgres

import (
	"errors"
	"testing"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/remote"
)

// FuzzSettings leaves out the part of a URL that pgx reads, for which it opens files.
func FuzzSettings(f *testing.F) {
	f.Add("postgres://u:p@h/d?namespace=n&durability=relaxed&sslmode=require", "timeout", "10s")
	f.Fuzz(func(t *testing.T, url, name, value string) {
		settings, err := readSettings(url)
		cfg, other := takeParameters(map[string]string{name: value}, false)
		for _, err := range []error{err, other} {
			if err != nil && !errors.Is(err, stores.ErrInvalid) {
				t.Fatal(err)
			}
		}
		if _, bad := remote.Namespace(settings.Namespace); err == nil && bad != nil || other == nil && cfg.Timeout < 0 {
			t.Fatalf("accepted %+v and %+v", settings, cfg)
		}
	})
}
