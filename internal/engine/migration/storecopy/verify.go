package storecopy

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/batch"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/integrity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/payload"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// maxClockSkew is how far the clocks of this process and the stores may differ.
const maxClockSkew = time.Minute

var errDiffers = errs.New(errs.ErrConflict, "the copy differs from the source: stop the source's writers, and copy again")

// compareRecords reads the records of both stores back, each against the other.
func (c Copy) compareRecords(ctx context.Context, t *transfer) error {
	if t.entryOnly {
		return nil
	}
	name := t.name()
	progress, err := c.Report.Start(ctx, c.From.Store, "verifying", name, name)
	if err != nil {
		return err
	}
	permanent := 0
	err = batch.Pages(ctx, c.From.Store, stores.Range{Space: name}, batch.NewSizer(), func(page []stores.Entry) error {
		if err := requireInOther(ctx, c.From, c.To, name, page); err != nil {
			return err
		}
		for _, e := range page {
			if e.Expires == 0 {
				permanent++
			}
		}
		progress.Add(len(page))
		return nil
	})
	if err != nil {
		return err
	}

	// If the records that never expire are all that the copy has, it has none that the source lacks.
	copied, err := c.To.Store.Count(ctx, stores.Range{Space: name})
	if err != nil || copied == permanent {
		return err
	}
	return batch.Pages(ctx, c.To.Store, stores.Range{Space: name}, batch.NewSizer(), func(page []stores.Entry) error {
		return requireInOther(ctx, c.To, c.From, name, page)
	})
}

// requireInOther returns ErrConflict unless other has the same as a page of db's records.
// One that is about to expire may be missing.
func requireInOther(ctx context.Context, db, other *core.DB, name string, page []stores.Entry) error {
	found := make([]bool, len(page))
	same := make([]bool, len(page))
	err := other.Store.Get(ctx, batch.KeysOf(name, page), func(i int, e stores.Entry) error {
		found[i] = true
		same[i] = bytes.Equal(e.Value, page[i].Value) && e.Expires == page[i].Expires
		return nil
	})
	if err != nil {
		return err
	}
	soon := time.Now().Add(maxClockSkew).UnixMilli()
	for i, e := range page {
		expired := !found[i] && e.Expires != 0 && e.Expires <= soon
		if !same[i] && !expired {
			return errs.InRecord(name, db.Schemas.KeyValue(name, e.Key), errDiffers)
		}
	}
	return nil
}

// checkIntegrity checks the indexes of the copy, and the enforced references from and to it.
func (c Copy) checkIntegrity(ctx context.Context, t *transfer) error {
	current, err := loadEntry(ctx, c.To.Store, t.name())
	if err != nil {
		return err
	}
	err = c.To.EditCatalog(ctx, func(tx *txn.Tx) error { return catalog.NewEdit(tx).Check(ctx, t.name()) })
	if err != nil {
		return err
	}
	for _, name := range slices.Concat([]string{t.name()}, current.Referrers) {
		if name == t.name() && t.source.Type == nil {
			continue
		}
		if err := c.verifyEntity(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func (c Copy) verifyEntity(ctx context.Context, name string) error {
	e, err := loadEntry(ctx, c.To.Store, name)
	if err != nil || e.Encrypted { // a copy has no keys
		return err
	}
	findings, err := integrity.VerifyEntity(ctx, c.To, name, entity.Reference.Enforced)
	if len(findings) > 0 {
		first := findings[0]
		err := errs.New(errs.ErrCorrupt, "%v (%d problems in all): verify and repair the source, and copy again",
			first.Err, len(findings))
		return errs.InRecord(name, first.Key, errs.InField(first.Field, err))
	}
	if errors.Is(err, payload.ErrNoCodec) { // such records have been compared byte for byte
		return nil
	}
	return err
}
