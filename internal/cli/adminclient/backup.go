package adminclient

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"

	"github.com/kvmap/kvmap/internal/engine/migration/backup"
)

const mebibyte = 1 << 20

// backupLine is one of the lines of JSON that come before the file's bytes.
type backupLine struct {
	refusal
	Progress struct {
		Written int64 `json:"written"`
	} `json:"progress"`
	File *struct {
		Size int64 `json:"size"`
	} `json:"file"`
}

// Progress is told how far a stage has come. total is 0 if it is not known.
type Progress func(stage string, done, total int)

// Backup downloads the file that the program's DB.Backup makes, as the browser does. The
// file gets the name path only once it is whole, and has passed the checks of a backup.
func (c *Client) Backup(ctx context.Context, path string, progress Progress) error {
	return backup.Receive(ctx, path, func(file *os.File) error {
		x := c.newExchange(ctx, false)
		defer x.close()
		if err := x.post("/api/backup", "application/json", nil); err != nil {
			return err
		}
		answer := bufio.NewReaderSize(x, 64<<10)
		size, err := awaitFile(x, answer, progress)
		if err != nil {
			return err
		}
		for done := int64(0); done < size; done += mebibyte {
			progress("MiB received:", int(done/mebibyte), int(size/mebibyte))
			_, err := io.CopyN(file, answer, min(mebibyte, size-done))
			if _, local := errors.AsType[*os.PathError](err); local {
				return err
			}
			if err != nil {
				return x.broken(err)
			}
		}
		progress("checking", 0, 0)
		return nil
	})
}

// awaitFile reads the lines up to the file, and returns its size.
func awaitFile(x *exchange, answer *bufio.Reader, progress Progress) (int64, error) {
	for {
		text, err := answer.ReadSlice('\n')
		if err != nil {
			return 0, x.broken(err)
		}
		var line backupLine
		switch {
		case json.Unmarshal(text, &line) != nil:
			return 0, x.noHandler("in another form")
		case line.Error != "":
			return 0, line.failure()
		case line.File != nil:
			return line.File.Size, nil
		}
		progress("MiB written by the program:", int(line.Progress.Written/mebibyte), 0)
	}
}
