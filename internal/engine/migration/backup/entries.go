package backup

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/integrity"
	"github.com/kvmap/kvmap/internal/engine/migration/spaces"
	"github.com/kvmap/kvmap/internal/engine/migration/storecopy"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/bolt"
)

// maxRuns bounds how often a store without snapshots is read. It leaves a
// transaction a few runs with a turn, for which writers wait.
const maxRuns = 8

var (
	errKeepsChanging = errs.New(errs.ErrConflict, "the store has no snapshot to give, and changed each time that it was read: "+
		"try again when there are fewer writes, or use the server's own tools")
	errSchemaChanged = errs.New(errs.ErrConflict, "an entity's schema changed during the backup: try again")
)

// copyEntries fills a new file from a snapshot, or else as well as the store allows.
func copyEntries(ctx context.Context, db *core.DB, path string) error {
	return db.AtOneMoment(ctx, func(from *core.DB) error {
		switch {
		case from.IsSnapshot():
			return copyUnchecked(ctx, from, path)
		case from.Sharded():
			return copySharded(ctx, from, path)
		}
		return copyChecked(ctx, from, path)
	})
}

func copyUnchecked(ctx context.Context, from *core.DB, path string) error {
	names, err := listSpaces(ctx, from)
	if err != nil {
		return err
	}
	if err := addSpaces(ctx, from.Store, path, names); err != nil {
		return err
	}
	return finish(ctx, from, path)
}

// copySharded reads each record at a moment of its own, but all under one schema.
func copySharded(ctx context.Context, from *core.DB, path string) error {
	before, err := generations(ctx, from)
	if err != nil {
		return err
	}
	if err := copyUnchecked(ctx, from, path); err != nil {
		return err
	}
	return requireGenerations(ctx, from, before)
}

// copyChecked reads the store in a transaction, whose commit checks that nothing has changed.
func copyChecked(ctx context.Context, from *core.DB, path string) error {
	var names []string
	var before map[string]uint64
	err := from.Run(ctx, func(tx *core.Tx) (err error) {
		if tx.Reruns >= maxRuns {
			return errKeepsChanging
		}
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		before, err = generations(ctx, from)
		if err != nil {
			return err
		}
		names, err = listSpaces(ctx, from)
		if err != nil {
			return err
		}
		return addSpaces(ctx, tx.Tx, path, names)
	})
	if err != nil {
		return err
	}
	if err := finish(ctx, from, path); err != nil {
		return err
	}
	return requireGenerations(ctx, from, before)
}

// lastSpaces are read after the rest, and outside any transaction. They change even
// while writers wait, and a later state of them does no harm: counters only rise, and locks expire.
var lastSpaces = []string{catalog.CounterSpace, entity.Locks}

// listSpaces returns the spaces to copy, but for lastSpaces, markers, logs and a restore's. It includes
// those of the catalog that are still empty, so that a transaction notices their first entries.
func listSpaces(ctx context.Context, from *core.DB) ([]string, error) {
	names, err := from.Store.Spaces(ctx)
	if err != nil {
		return nil, err
	}
	entities, err := catalog.All(ctx, from.Store)
	if err != nil {
		return nil, err
	}
	for _, e := range entities {
		names = append(names, e.Name)
		names = append(names, e.IndexSpaces()...)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(space string) bool {
		return space == catalog.MarkerSpace || catalog.IsLogSpace(space) || slices.Contains(lastSpaces, space) || spaces.OfRestore(space)
	}), nil
}

// finish completes the file, and checks its records.
func finish(ctx context.Context, from *core.DB, path string) error {
	if err := addSpaces(ctx, from.Store, path, lastSpaces); err != nil {
		return err
	}
	return withFile(ctx, path, func(file *core.DB) error {
		if err := adoptCatalog(ctx, file); err != nil {
			return err
		}
		return integrity.CheckChecksums(ctx, file)
	})
}

// adoptCatalog gives each entity of the file its marker, of which an unordered store has none to
// copy. It also starts new change logs, so that no cursor of the source passes for one of the file.
func adoptCatalog(ctx context.Context, file *core.DB) error {
	return file.EditCatalog(ctx, func(tx *txn.Tx) error {
		entities, err := catalog.All(ctx, tx)
		if err != nil {
			return err
		}
		for _, e := range entities {
			if e.Log == "" {
				tx.Put(catalog.MarkerSpace, e.Marker(), nil, 0)
				continue
			}
			e.Log = ""
			if err := catalog.Save(tx, e); err != nil {
				return err
			}
		}
		return nil
	})
}

func addSpaces(ctx context.Context, from txn.Reader, path string, names []string) error {
	return withFile(ctx, path, func(file *core.DB) error { return storecopy.Spaces(ctx, from, file, names) })
}

func withFile(ctx context.Context, path string, use func(*core.DB) error) error {
	file, err := bolt.Open(ctx, path, stores.Options{})
	if err != nil {
		return err
	}
	return errors.Join(use(core.New(file)), file.Close())
}

// generations returns the generation of each entity's schema.
func generations(ctx context.Context, db *core.DB) (map[string]uint64, error) {
	entities, err := catalog.All(ctx, db.Store)
	if err != nil {
		return nil, err
	}
	byName := map[string]uint64{}
	for _, e := range entities {
		byName[e.Name] = e.Generation
	}
	return byName, nil
}

func requireGenerations(ctx context.Context, db *core.DB, want map[string]uint64) error {
	current, err := generations(ctx, db)
	if err != nil {
		return err
	}
	if !maps.Equal(current, want) {
		return errSchemaChanged
	}
	return nil
}
