package mapper

import (
	"context"

	"github.com/kvmap/kvmap/internal/engine/migration/backup"
)

// Backup writes the store, of any kind, to a new bbolt file that [Open] takes. The file has
// every entity, registered here or not, with its indexes, expiry times and counter of auto
// keys. It is for its owner alone, and gets its name only once it is complete and on disk.
// A path that is taken is ErrExists, and a damaged store is ErrCorrupt.
//
// The backup is of one moment, and has nothing that a transaction of ctx has yet to commit.
// Writers go on, where the store has snapshots. Without them, as on Redis, it reads as [DB.View]
// does: again after a conflict, perhaps while writers wait, and it may give up with ErrConflict.
// Of an unordered store it has each record as it was at some time during the call.
func (db *DB) Backup(ctx context.Context, path string) error {
	return db.observe(ctx, "backup", func(ctx context.Context) error { return backup.Write(ctx, db.core(), path) })
}
