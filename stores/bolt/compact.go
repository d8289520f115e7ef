package bolt

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"go.etcd.io/bbolt"

	"github.com/kvmap/kvmap/internal/dirsync"
)

// Compact copies the store at src, which no writer may have open, to a new file
// dst that has no free pages. If it fails, as it does where the pages of a space are
// damaged, it removes dst.
func Compact(src, dst string) error {
	from, err := openFile(src, true)
	if err != nil {
		return fmt.Errorf("open %s: %w", src, err)
	}
	defer from.Close()
	to, err := bbolt.Open(dst, 0o600, &bbolt.Options{PageSize: pageSize, OpenFile: func(name string, flag int, mode fs.FileMode) (*os.File, error) {
		return os.OpenFile(name, flag|os.O_EXCL, mode)
	}})
	if errors.Is(err, fs.ErrExist) {
		return err
	}
	if err == nil {
		err = errors.Join(guard(func() error { return copyAll(to, from) }), to.Close(), dirsync.Parent(dst))
	}
	if err != nil {
		_ = os.Remove(dst) // the first error is the one to report
	}
	return err
}

func copyAll(to *bbolt.DB, from *engine) error {
	err := from.db.View(func(tx *bbolt.Tx) error {
		return checkSpaces(context.Background(), from.unchecked.pages, tx, slices.Collect(maps.Keys(from.unchecked.spaces)))
	})
	if err != nil {
		return err
	}
	const bytesPerCommit = 16 << 20
	to.AllocSize = minGrowth
	return bbolt.Compact(to, from.db, bytesPerCommit)
}
