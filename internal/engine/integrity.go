package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// CheckIntegrity returns ErrCorrupt if damage to the store's pages may hide records
// of the named entities, or of any if none is named. Damage to other pages does not
// count, so that what is whole can still be copied out.
func (db *DB) CheckIntegrity(ctx context.Context, names []string) error {
	if !db.canHideEntries() {
		return nil
	}
	spaces := slices.Concat([]string{catalog.Space, catalog.CounterSpace, HistoryEntity}, names)
	if len(names) == 0 {
		entities, err := catalog.All(ctx, db.store)
		if err != nil {
			return err
		}
		for _, e := range entities {
			spaces = append(spaces, e.Name)
		}
	}
	return stores.CheckIntegrity(ctx, db.watched.Store, spaces...)
}

// CheckIntegrity is [DB.CheckIntegrity] for these entities.
func (c Catalog) CheckIntegrity(ctx context.Context) error {
	if len(c) == 0 {
		return nil
	}
	return c[0].binding.db.CheckIntegrity(ctx, c.Names())
}

// CheckChecksums returns ErrCorrupt for the first record that fails its checksum,
// on a store whose engine has no checksums of its own.
func (db *DB) CheckChecksums(ctx context.Context) error {
	if !db.canHideEntries() {
		return nil
	}
	entities, err := catalog.All(ctx, db.store)
	if err != nil {
		return err
	}
	for _, e := range entities {
		sealer := record.NewSealer(e.Name)
		err := txn.Each(ctx, db.store, stores.Range{Space: e.Name}, func(entry stores.Entry) error {
			if _, err := sealer.Open(entry.Key, entry.Value); err != nil {
				return errs.InRecord(e.Name, plainKey(entry.Key), fmt.Errorf("%w: verify lists the damage", err))
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (db *DB) canHideEntries() bool {
	_, ok := db.watched.Store.(stores.IntegrityChecker)
	return ok
}
