package dump

import (
	"bytes"
	"context"
	"maps"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/migration"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
)

// exportSteps is what the export under way says of the steps that its records have had.
type exportSteps struct {
	migration.Migrated
	// awaited says that the records of the steps are still to come.
	awaited bool
	// checked says that the steps have been compared with those of the store.
	checked bool
}

func (im *importer) beginSteps(first directive) {
	im.steps = &exportSteps{Migrated: migration.Migrated{History: migration.History{}, Retired: first.Retired}}
	for _, s := range first.Entities {
		im.steps.Schemas = append(im.steps.Schemas, s.Entity)
		im.steps.awaited = im.steps.awaited || s.Name == entity.History
	}
}

// readingSteps reports whether the records being read are an export's applied migration steps.
func (im *importer) readingSteps() bool {
	return im.inExport && im.current != nil && im.current.Name == entity.History
}

func (im *importer) keepStep(key, document []byte) error {
	if im.steps.checked {
		return errs.New(errs.ErrInvalid, "the export is malformed: its applied steps are not in one place")
	}
	step := untyped.Document{Key: bytes.Clone(key), Value: bytes.Clone(document)}
	im.steps.Steps = append(im.steps.Steps, step)
	return im.steps.History.Add(im.current.Type, step)
}

// beforeRecords checks the steps as soon as they are known, since records from
// other steps may fail to fit the store's schemas with a less useful error.
func (im *importer) beforeRecords(ctx context.Context, name string) error {
	if name == entity.History {
		im.steps.awaited = false
		return nil
	}
	if im.steps.awaited {
		return nil
	}
	return im.checkSteps(ctx)
}

// checkSteps refuses an export whose records have had other steps than the store's, or
// than those of an earlier export in the same input.
func (im *importer) checkSteps(ctx context.Context) error {
	if im.steps.checked {
		return nil
	}
	im.steps.checked = true
	if len(im.exports) > 0 && !maps.Equal(im.exports[0].History, im.steps.History) {
		return errs.New(errs.ErrSchema,
			"this export's records have had %s, and those of the one before it %s: import them into different stores",
			im.steps.History, im.exports[0].History)
	}
	im.exports = append(im.exports, &im.steps.Migrated)
	return migration.CanImport(ctx, im.db, &im.steps.Migrated)
}

func (im *importer) writeSteps(ctx context.Context) error {
	for _, migrated := range im.exports {
		added, err := migration.ImportSteps(ctx, im.db, migrated)
		if err != nil {
			return err
		}
		im.Imported += added
	}
	return nil
}
