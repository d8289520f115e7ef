package integrity

import (
	"context"
	"fmt"
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// CheckPages returns ErrCorrupt if damage to the store's pages may hide records of the
// named entities, or of any if none is named. Damage to other pages does not count, so
// that what is whole can still be copied out.
func CheckPages(ctx context.Context, db *core.DB, names []string) error {
	if !lacksPageChecksums(db) {
		return nil
	}
	spaces := slices.Concat([]string{catalog.Space, catalog.CounterSpace, entity.History}, names)
	if len(names) == 0 {
		entities, err := catalog.All(ctx, db.Store)
		if err != nil {
			return err
		}
		for _, e := range entities {
			spaces = append(spaces, e.Name)
		}
	}
	return stores.CheckIntegrity(ctx, db.Driver, spaces...)
}

// CheckChecksums returns ErrCorrupt for the first record that fails its checksum, on a
// store that has no checksums of its own.
func CheckChecksums(ctx context.Context, db *core.DB) error {
	if !lacksPageChecksums(db) {
		return nil
	}
	entities, err := catalog.All(ctx, db.Store)
	if err != nil {
		return err
	}
	for _, e := range entities {
		if err := CheckChecksumsOf(ctx, db, e.Name); err != nil {
			return err
		}
	}
	return nil
}

// CheckChecksumsOf is CheckChecksums for one entity, on any store. It needs no key and no codec.
func CheckChecksumsOf(ctx context.Context, db *core.DB, name string) error {
	sealer := record.NewSealer(name)
	return txn.Each(ctx, db.Store, stores.Range{Space: name}, func(entry stores.Entry) error {
		if err := sealer.Check(entry.Key, entry.Value); err != nil {
			return errs.InRecord(name, entity.PlainKey(entry.Key), fmt.Errorf("%w: verify lists the damage", err))
		}
		return nil
	})
}

// lacksPageChecksums reports whether damage can hide entries without a read failing.
// Such a store offers a check of its pages.
func lacksPageChecksums(db *core.DB) bool {
	_, ok := db.Driver.(stores.IntegrityChecker)
	return ok
}
