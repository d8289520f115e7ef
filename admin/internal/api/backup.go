package api

import (
	"context"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/kvmap/kvmap/internal/engine/migration/backup"
	"github.com/kvmap/kvmap/internal/tempdir"
)

// fileLine is the last line of a backup's response. The file's bytes follow it.
type fileLine struct {
	File struct {
		Name string `json:"name"`
		Size int64  `json:"size"`
	} `json:"file"`
}

// backup writes a backup in a temporary directory, and sends it in the same response as its
// progress. So no second request needs a ticket, and the file does not outlast this one.
func (s *server) backup(ctx context.Context, r *request, out *response) error {
	dir, err := tempdir.Make()
	if err != nil {
		return err
	}
	defer func() { _ = dir.Remove() }() // the response is over, so there is nobody to tell

	var line fileLine
	line.File.Name = "kvmap-" + time.Now().UTC().Format("20060102-150405") + ".db"
	path := filepath.Join(dir.Path, line.File.Name)
	r.progress.written = func() int64 { return sizeOfFiles(dir.Path) }
	err = withProgress(ctx, r, out, func(ctx context.Context) error { return backup.Write(ctx, s.db, path) })
	if err != nil {
		return err
	}

	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it was only read
	info, err := file.Stat()
	if err != nil {
		return err
	}
	// Where an open file can lose its name, a program that is killed from here on leaves nothing.
	_ = dir.Remove()
	line.File.Size = info.Size()
	if err := send(out, http.StatusOK, line); err != nil {
		return err
	}
	// A line with an error would pass for part of the file. The client sees that it is short.
	_, _ = io.Copy(out.w, file)
	return nil
}

// sizeOfFiles adds up the files below a directory, which come and go meanwhile.
func sizeOfFiles(dir string) int64 {
	var size int64
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil //nolint:nilerr // the file is gone
		}
		if info, err := entry.Info(); err == nil {
			size += info.Size()
		}
		return nil
	})
	return size
}
