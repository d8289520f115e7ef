package cmdenv

import (
	"context"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/cli/dump"
	"github.com/kvmap/kvmap/internal/errs"
)

// ArgumentOrInput reads all of the input before the store is opened, which the
// other end of a pipe may still hold.
func ArgumentOrInput(cmd *cobra.Command, args []string) (string, error) {
	if len(args) > 0 && args[0] != "-" {
		return args[0], nil
	}
	text, err := io.ReadAll(io.LimitReader(interruptible(cmd.Context(), cmd.InOrStdin()), int64(dump.MaxValue)))
	return string(text), err
}

// interruptible returns a reader that ctx ends, even while it waits for input.
func interruptible(ctx context.Context, r io.Reader) io.Reader {
	out, in := io.Pipe()
	context.AfterFunc(ctx, func() { in.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.Copy(in, r)
		in.CloseWithError(err)
	}()
	return out
}

// WithInput opens a file, or standard input for "-". It reads a pipe to its end
// first, since the other end may need the store that the import will lock.
func WithInput(ctx context.Context, name string, use func(*io.SectionReader) error) (err error) {
	file := os.Stdin
	if name != "-" {
		file, err = os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	switch {
	case info.IsDir():
		return errs.New(errs.ErrInvalid, "%s is a directory: give a file of CSV or JSON", name)
	case info.Mode().IsRegular():
		start, err := file.Seek(0, io.SeekCurrent) // a script may have read a part of standard input
		if err != nil {
			return err
		}
		return use(io.NewSectionReader(file, start, info.Size()-start))
	}
	return dump.Drain(interruptible(ctx, file), use)
}
