package mapper

import (
	"context"

	"github.com/kvmap/kvmap/internal/engine/migration/rekey"
)

// Rekey moves every encrypted entity of the store, registered here or not, to the first of the
// [EncryptionKeys]. It rewrites the records that are under other keys, and then takes those keys
// out of the catalog. Once it returns nil, no record needs them, and programs can drop them.
// Every program must have the first key before the call.
//
// Readers and writers go on meanwhile. Versions, times and expiry stay as they are, and neither
// hooks nor watchers hear of it. After a failure, call it again: it skips what is done.
//
// Changes that are already in a log, and backups, stay under the keys that they were written with.
func (db *DB) Rekey(ctx context.Context) error {
	_, err := rekey.All(ctx, db.core())
	return err
}
