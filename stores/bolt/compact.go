package bolt

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"go.etcd.io/bbolt"

	"github.com/kvmap/kvmap/internal/dirsync"
	"github.com/kvmap/kvmap/stores/bolt/internal/pages"
)

// Compact copies the store at src, which no writer may have open, to a new file
// dst that has no free pages and needs no log. If it fails, as it does where the pages
// of a space are damaged, it removes dst.
func Compact(src, dst string) error {
	if err := CheckNoLog(dst); err != nil {
		return err
	}
	from, err := openEngine(src, true)
	if err != nil {
		return fmt.Errorf("open %s: %w", src, err)
	}
	defer from.Close()
	to, err := bbolt.Open(dst, 0o600, &bbolt.Options{PageSize: pageSize, OpenFile: openExclusive})
	if errors.Is(err, fs.ErrExist) {
		return err // dst is somebody else's file, so it stays
	}
	if err != nil {
		_ = os.Remove(dst) // the first error is the one to report
		return err
	}
	err = recoverDamage(func() error { return copyAll(to, from.file) })
	err = errors.Join(err, to.Close())
	if err == nil && from.needsLog() {
		err = completeCopy(dst, *from.checkpointer.tables.Load())
	}
	err = errors.Join(err, dirsync.Parent(dst))
	if err != nil {
		_ = os.Remove(dst) // as above
		return err
	}
	return nil
}

// openExclusive is os.OpenFile for a file that must not exist yet.
func openExclusive(name string, flag int, mode fs.FileMode) (*os.File, error) {
	return os.OpenFile(name, flag|os.O_EXCL, mode)
}

func copyAll(to *bbolt.DB, from *file) error {
	err := from.db.View(func(tx *bbolt.Tx) error {
		return pages.CheckSpaces(context.Background(), from.pages, tx, from.layout.Spaces())
	})
	if err != nil {
		return err
	}
	const bytesPerCommit = 16 << 20
	to.AllocSize = minGrowth
	return bbolt.Compact(to, from.db, bytesPerCommit)
}

// completeCopy is for a copy of a file that needs its log. It adds the log's commits, so that the copy needs none.
func completeCopy(path string, logged tables) error {
	f, err := openToWrite(path, nil)
	if err != nil {
		return err
	}
	noProgress := func(float64) {}
	if err := f.writeTable(logged.frozen, marker{needsLog: true}, noProgress); err != nil {
		return errors.Join(err, f.close())
	}
	err = f.writeTable(logged.active, marker{}, noProgress)
	return errors.Join(err, f.close())
}
