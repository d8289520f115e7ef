package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/remote"
)

func init() { stores.Register("sqlite", open) }

func open(ctx context.Context, rawURL string, opts stores.Options) (stores.Store, error) {
	path, query := splitURL(rawURL)
	if path == "" || path == ":memory:" || strings.HasPrefix(path, "file:") {
		return nil, errs.New(stores.ErrInvalid, "an SQLite URL is sqlite:PATH, with the plain path of a file; for a store in memory, use mem:")
	}
	cfg, err := parseQuery(query)
	if err != nil {
		return nil, err
	}
	cfg.Options = opts
	store, err := openFile(ctx, path, cfg)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return store, nil
}

func splitURL(rawURL string) (path, query string) {
	path, query, _ = strings.Cut(strings.TrimPrefix(strings.TrimPrefix(rawURL, "sqlite:"), "//"), "?")
	return path, query
}

func parseQuery(query string) (cfg Config, err error) {
	params, err := url.ParseQuery(query)
	if err != nil {
		return cfg, errs.New(stores.ErrInvalid, "the SQLite URL's parameters: %w", err)
	}
	settings, err := remote.ReadParams(params)
	return Config{Namespace: settings.Namespace, Relaxed: settings.Relaxed}, err
}

func openFile(ctx context.Context, path string, cfg Config) (stores.Store, error) {
	db, err := openDB(path, cfg.ReadOnly)
	if err != nil {
		return nil, err
	}
	return start(ctx, db, cfg, true)
}

func openDB(path string, readOnly bool) (*sql.DB, error) {
	path, err := filepath.Abs(path) // later connections must find it after a change of directory
	if err != nil {
		return nil, err
	}
	mode := "rw"
	if readOnly {
		mode = "ro"
		_, err = os.Stat(path)
	} else {
		err = create(path)
	}
	if err != nil {
		return nil, err
	}
	dsn := url.URL{
		Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: fmt.Sprintf("mode=%s&_busy_timeout=%d&_synchronous=FULL&_error_rc=1", mode, busyTimeout.Milliseconds()),
	}
	return sql.Open("sqlite", dsn.String())
}

// Closing any descriptor of a file drops all of the process's POSIX locks on it.
// So create opens only a file that is new, and no other store sees that until it is closed.
var creating sync.Mutex

// create makes a missing file. SQLite would let everyone read it, and gives its
// WAL the permissions that it finds.
func create(path string) error {
	creating.Lock()
	defer creating.Unlock()
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return f.Close()
}
