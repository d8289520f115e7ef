package cmdenv

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/kvmap/kvmap/internal/cli/fileurl"
	"github.com/kvmap/kvmap/internal/draft"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/unlogged"
	"github.com/kvmap/kvmap/stores"
)

// WithDestination opens a store to write, and creates one that is missing. A new
// file or directory gets its name only if fill succeeds.
func WithDestination(ctx context.Context, url string, fill func(stores.Store) error) error {
	file, isFile := fileurl.Parse(url)
	if !isFile || file.Path == "" || draft.CheckFree(file.Path) != nil {
		return WithURL(ctx, url, Writing, fill)
	}
	if file.Scheme != fileurl.Pebble && os.IsPathSeparator(file.Path[len(file.Path)-1]) {
		return errs.New(errs.ErrInvalid, "%s names a directory, and a %s store is a file", file.Path, file.Scheme)
	}
	// Only a URL that the driver takes gets as far as the missing file.
	err := WithURL(ctx, url, Reading, func(stores.Store) error { return nil })
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return draft.Write(file.Path, func(path string) error {
		return WithURL(unlogged.With(ctx), file.At(path), Writing, fill)
	})
}
