package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/remote"
)

func init() { stores.Register("sqlite", open) }

func open(ctx context.Context, rawURL string, opts stores.Options) (stores.Store, error) {
	at, err := parseURL(ctx, rawURL)
	if err != nil {
		return nil, err
	}
	store, err := at.openStore(ctx, opts)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", at.path, err)
	}
	return store, nil
}

// location is what a URL says.
type location struct {
	remote.Settings
	path   string
	driver string
}

var scheme = regexp.MustCompile(`^(?i:sqlite:)?(//)?`)

func parseURL(ctx context.Context, rawURL string) (location, error) {
	path, query, _ := strings.Cut(scheme.ReplaceAllString(rawURL, ""), "?")
	if path == "" || path == ":memory:" || strings.HasPrefix(path, "file:") {
		return location{}, stores.Errorf(stores.ErrInvalid,
			"an SQLite URL is sqlite:PATH, with the plain path of a file; for a store in memory, use mem:")
	}
	params, err := url.ParseQuery(query)
	if err != nil {
		return location{}, stores.Errorf(stores.ErrInvalid, "the SQLite URL's parameters: %w", err)
	}
	settings, err := remote.ReadParams(params, "driver")
	if err != nil {
		return location{}, err
	}
	driver, err := chooseDriver(ctx, params.Get("driver"))
	if err != nil {
		return location{}, err
	}
	return location{Settings: settings, path: path, driver: driver}, nil
}

func (at location) openStore(ctx context.Context, opts stores.Options) (stores.Store, error) {
	db, err := at.openDB(opts.ReadOnly)
	if err != nil {
		return nil, err
	}
	return start(ctx, db, Config{Options: opts, Namespace: at.Namespace, Relaxed: at.Relaxed}, true)
}

// openDB opens the file with database/sql. Unless readOnly, it creates a file that is missing.
func (at location) openDB(readOnly bool) (*sql.DB, error) {
	path, err := filepath.Abs(at.path) // later connections must find it after a change of directory
	if err != nil {
		return nil, err
	}
	mode := "rw"
	if readOnly {
		mode = "ro"
		_, err = os.Stat(path)
	} else {
		err = createFile(path)
	}
	if err != nil {
		return nil, err
	}
	dsn := url.URL{
		Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: fmt.Sprintf("mode=%s&_busy_timeout=%d&_synchronous=FULL&_error_rc=1", mode, busyTimeout.Milliseconds()),
	}
	return sql.Open(at.driver, dsn.String())
}
