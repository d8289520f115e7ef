package backup

import (
	"context"
	"errors"
	"os"

	"github.com/kvmap/kvmap/internal/draft"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/integrity"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/bolt"
)

// Receive lets fill write a backup that another process has made. The file gets the name
// path once it is on disk, and its pages and checksums are sound.
func Receive(ctx context.Context, path string, fill func(*os.File) error) error {
	if err := errors.Join(checkPath(path), checkFileName(path)); err != nil {
		return err
	}
	return draft.Write(path, func(unfinished string) error {
		if err := writeFile(unfinished, fill); err != nil {
			return err
		}
		file, err := bolt.Open(ctx, unfinished, stores.Options{ReadOnly: true})
		if err != nil {
			return err
		}
		defer file.Close()
		if err := file.CheckIntegrity(ctx); err != nil {
			return err
		}
		return integrity.CheckChecksums(ctx, core.New(file))
	})
}
