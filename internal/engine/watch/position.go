package watch

import (
	"context"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

var (
	errNoLog        = errs.New(errs.ErrInvalid, `it keeps no log of changes: add the tag changes, as in kv:"entity=NAME,changes"`)
	errPositionInTx = errs.New(errs.ErrInvalid, "a write has no Position until it commits: call that in a View, or outside Update")
)

// Position returns the cursor for the end of an entity's log, in the View of ctx if it has one.
func Position(ctx context.Context, h *core.Handle) (string, error) {
	tx, err := h.DB().TxOf(ctx)
	if err != nil {
		return "", err
	}
	if tx != nil && !tx.IsView {
		return "", errs.InRecord(h.Name(), nil, errPositionInTx)
	}
	if h.DB().SnapshotOf(ctx) == nil {
		// Another program may have added the tag, or have ended a migration.
		if err := h.Refresh(ctx, h.Layout().Log == "" || h.Layout().State != ""); err != nil {
			return "", err
		}
	}
	r, err := h.NewReader(ctx)
	if err != nil {
		return "", err
	}
	if r.Schema.Log == "" {
		return "", errs.InRecord(h.Name(), nil, errNoLog)
	}
	end := cursor{entity: r.Schema.Name, log: r.Schema.Log}
	err = r.Read(ctx, func(source txn.Reader) (err error) {
		end.position, err = readEnd(ctx, source, r.Schema.LogName)
		return err
	})
	if err != nil {
		return "", err
	}
	return end.String(), nil
}

func readEnd(ctx context.Context, source txn.Reader, log string) (end []byte, _ error) {
	err := source.Get(ctx, []stores.Key{stores.LogEnd(log)}, func(_ int, e stores.Entry) error {
		end = append(end, e.Value...)
		return nil
	})
	return end, err
}
