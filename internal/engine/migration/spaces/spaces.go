// Package spaces has what migrations and copies both do to whole spaces of a store:
// test them for entries, drop them, and report progress through them.
package spaces

import (
	"context"
	"errors"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// RequireEmpty returns ErrExists, with a message, if an entity has a record.
func RequireEmpty(ctx context.Context, r txn.Reader, entity, message string) error {
	return txn.Each(ctx, r, stores.Range{Space: entity}, func(stores.Entry) error {
		return errs.InRecord(entity, nil, errs.New(errs.ErrExists, "%s", message))
	})
}

// HasRecords reports whether an entity has any.
func HasRecords(ctx context.Context, r txn.Reader, entity string) (bool, error) {
	err := RequireEmpty(ctx, r, entity, "")
	if errors.Is(err, errs.ErrExists) {
		return true, nil
	}
	return false, err
}

// Drop deletes spaces, outside any transaction.
func Drop(ctx context.Context, store stores.Store, names []string) error {
	for _, name := range names {
		if err := store.DropSpace(ctx, name); err != nil {
			return err
		}
	}
	return nil
}
