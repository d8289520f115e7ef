package bolt

import (
	"context"

	"go.etcd.io/bbolt"

	"github.com/kvmap/kvmap/stores/bolt/internal/pages"
	"github.com/kvmap/kvmap/stores/internal/embedded"
)

// snapshot is a read transaction that all readers share. That is safe because a read
// transaction changes nothing of its own but atomic counters.
type snapshot struct {
	engine *engine
	tx     *bbolt.Tx
}

func (s snapshot) Cursor() embedded.Cursor {
	return &cursor{tx: s.tx, countCheckers: s.engine.countCheckers}
}

func (s snapshot) Release() {
	if !s.engine.stuck.Load() {
		_ = s.tx.Rollback() // fails only if called twice
	}
}

// checkIntegrity checks the pages of some spaces, or without any, all of the file.
func (s snapshot) checkIntegrity(ctx context.Context, spaces []string) error {
	if len(spaces) > 0 {
		return pages.CheckSpaces(ctx, s.engine.file, s.tx, spaces)
	}
	if s.engine.lostMeta {
		return errLostMeta
	}
	return pages.CheckFile(ctx, s.engine.file, s.tx)
}
