package bolt

import (
	"context"
	"io"
	"os"

	"github.com/kvmap/kvmap/internal/tempdir"
	"github.com/kvmap/kvmap/stores"
)

// Backup writes a consistent copy of the store to w, as one file that needs no log. If the file's
// pages are damaged, it writes nothing and returns [stores.ErrCorrupt].
//
// Reads go on beside it, and so do commits once the log has been flushed. Only a write that
// outgrows the file's memory map waits for it, and other calls then wait too, so w must not call the store.
//
// If the log cannot be flushed, because the store is read-only or its disk is full, the copy is
// put together in the directory for temporary files.
func (s *Store) Backup(ctx context.Context, w io.Writer) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	current, needsLog, err := s.engine.flushedSnapshot()
	if err != nil {
		return err
	}
	defer current.Release() // Close waits for this
	w = contextWriter{ctx, w}
	return recoverDamage(func() error {
		if err := current.checkIntegrity(ctx, nil); err != nil {
			return err
		}
		if needsLog {
			return current.writeCompleted(ctx, w)
		}
		_, err := current.tx.WriteTo(w)
		return err
	})
}

// flushedSnapshot tries to flush the log first, and reports whether the file still needs it.
func (e *engine) flushedSnapshot() (s snapshot, needsLog bool, err error) {
	e.writing.Lock()
	defer e.writing.Unlock()
	if e.closed {
		return snapshot{}, false, stores.Errorf(stores.ErrClosed, "the store is closed")
	}
	if !e.readOnly {
		_ = e.flush(nil) // needsLog says how it went
	}
	s, err = e.snapshot()
	return s, e.needsLog(), err
}

// writeCompleted writes the file as it would be after a flush.
func (s snapshot) writeCompleted(ctx context.Context, w io.Writer) error {
	dir, err := tempdir.Make()
	if err != nil {
		return err
	}
	defer func() { _ = dir.Remove() }() // what is left goes with the next call of Make
	temp, err := os.CreateTemp(dir.Path, "backup-*")
	if err != nil {
		return err
	}
	defer temp.Close()
	if _, err := s.tx.WriteTo(contextWriter{ctx, temp}); err != nil {
		return err
	}
	if err := completeCopy(temp.Name(), s.tables); err != nil {
		return err
	}
	if _, err := temp.Seek(0, io.SeekStart); err != nil {
		return err
	}
	_, err = io.Copy(w, temp)
	return err
}

// contextWriter fails its writes once ctx has ended.
type contextWriter struct {
	ctx context.Context
	io.Writer
}

func (w contextWriter) Write(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	return w.Writer.Write(p)
}
