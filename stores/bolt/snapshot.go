package bolt

import (
	"context"

	"go.etcd.io/bbolt"

	"github.com/kvmap/kvmap/stores/bolt/internal/pages"
	"github.com/kvmap/kvmap/stores/internal/embedded"
)

// snapshot is a read transaction, with the tables that lie on top of it. All readers share it.
// That is safe because a read transaction changes nothing of its own but atomic counters.
type snapshot struct {
	file *file
	tx   *bbolt.Tx
	tables
}

func (e *engine) Snapshot() (embedded.Snapshot, error) { return e.snapshot() }

func (e *engine) snapshot() (snapshot, error) {
	for {
		current := e.checkpointer.tables.Load()
		tx, err := e.file.beginRead()
		if err != nil {
			return snapshot{}, err
		}
		s := snapshot{file: e.file, tx: tx, tables: *current}
		// If the tables have changed meanwhile, the file may have part of a commit that these lack.
		if e.checkpointer.tables.Load() == current {
			return s, nil
		}
		s.Release()
	}
}

func (s snapshot) Cursor() embedded.Cursor {
	if s.isEmpty() {
		return &cursor{tx: s.tx, countCheckers: s.file.countCheckers}
	}
	return &layeredCursor{tables: s.tables, file: cursor{tx: s.tx, countCheckers: s.file.countCheckers}}
}

func (s snapshot) Release() { s.file.endRead(s.tx) }

// checkIntegrity checks the pages of some spaces, or without any, all of the file.
func (s snapshot) checkIntegrity(ctx context.Context, spaces []string) error {
	if len(spaces) > 0 {
		return pages.CheckSpaces(ctx, s.file.pages, s.tx, spaces)
	}
	if s.file.lostMeta {
		return errLostMeta
	}
	return pages.CheckFile(ctx, s.file.pages, s.tx)
}
