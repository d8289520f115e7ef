package migration

import (
	"context"
	"errors"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/batch"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/crypt"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/schema"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// mustKeepOldForms reports whether a record has a value that only its old form can hold, such
// as NaN, and logs which. It only reads, so it closes no entity however often it is repeated.
//
// A conversion of the application's may encrypt, so it is never put off: the upgrade fails instead.
func mustKeepOldForms(ctx context.Context, db *core.DB, models []*schema.Model) (bool, error) {
	upgraders, err := planUpgraders(ctx, db.Store, db.Keys(), models)
	if err != nil || slices.ContainsFunc(upgraders, (*upgrader).runsUserCode) {
		return false, err
	}
	for _, u := range upgraders {
		err := u.checkConvertible(ctx, db.Store, db.Keys())
		if errors.Is(err, errs.ErrInvalid) {
			db.Observers.Warn(ctx, "register", u.Stored.Name, "fields keep their old forms until a record is mended", err)
			return true, nil
		}
		if err != nil {
			return false, err
		}
	}
	return false, nil
}

func (u *upgrader) runsUserCode() bool {
	return u.Stored.Type.Contains(func(t *shape.Type) bool { return t.Old != nil && t.Old.RunsUserCode })
}

// checkConvertible returns ErrInvalid for the first record that has no current form.
// It leaves collisions and damage for the conversion to report.
func (u *upgrader) checkConvertible(ctx context.Context, r txn.Reader, keys *crypt.Keyring) error {
	to, err := uncheckedSchema(keys, u.Next, u.Model)
	if err != nil {
		return err
	}
	return batch.Pages(ctx, r, stores.Range{Space: to.Name}, batch.NewSizer(), func(page []stores.Entry) error {
		for _, e := range page {
			_, document, err := u.rewrite(to, e)
			if err == nil {
				_, err = convertedKey(to, document)
			}
			if errors.Is(err, errs.ErrInvalid) {
				return u.fail(e.Key, err)
			}
		}
		return nil
	})
}
