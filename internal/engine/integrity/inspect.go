package integrity

import (
	"bytes"
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/batch"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// inspection checks every entry of one space.
type inspection struct {
	db    *core.DB
	space string
	// check finds the faults of some entries. It reads what else it needs from r.
	check func(ctx context.Context, r txn.Reader, entries []stores.Entry) ([]Finding, error)
	// repair, unless nil, gets the findings in the transaction that has confirmed them.
	repair func(*core.Tx, []Finding) error
}

// run checks the space outside a transaction, where a concurrent write can look like a
// fault. So it checks each suspect again, in one. With an error, it returns the findings so far.
func (in inspection) run(ctx context.Context) ([]Finding, error) {
	var all []Finding
	sizer := batch.NewSizer()
	err := batch.Pages(ctx, in.db.Store, stores.Range{Space: in.space}, sizer, func(page []stores.Entry) error {
		suspected, err := in.check(ctx, in.db.Store, page)
		if err != nil {
			return err
		}
		_, err = batch.Commit(sizer, entriesOf(suspected), func(suspects []stores.Entry) (int, error) {
			confirmed, err := in.confirm(ctx, batch.KeysOf(in.space, suspects))
			all = append(all, confirmed...)
			return batch.SizeOf(suspects), err
		})
		return err
	})
	return all, err
}

// entriesOf returns the entries of some findings, each once and in the order of their keys.
func entriesOf(findings []Finding) []stores.Entry {
	entries := make([]stores.Entry, len(findings))
	for i, f := range findings {
		entries[i] = f.Entry
	}
	slices.SortFunc(entries, func(a, b stores.Entry) int { return bytes.Compare(a.Key, b.Key) })
	return slices.CompactFunc(entries, func(a, b stores.Entry) bool { return bytes.Equal(a.Key, b.Key) })
}

// confirm reads some entries again, checks them, and repairs them.
func (in inspection) confirm(ctx context.Context, keys []stores.Key) ([]Finding, error) {
	if in.db.Sharded() { // no transaction can hold the keys, and there is no index to repair
		entries, err := readEntries(ctx, txn.Detached(in.db.Store), keys)
		if err != nil {
			return nil, err
		}
		return in.check(ctx, in.db.Store, entries)
	}
	var findings []Finding
	err := in.db.RunBatch(ctx, len(keys), func(tx *core.Tx) error {
		entries, err := readEntries(ctx, tx.Tx, keys)
		if err != nil {
			return err
		}
		findings, err = in.check(ctx, tx.Tx, entries)
		if err != nil || in.repair == nil {
			return err
		}
		return in.repair(tx, findings)
	})
	if err != nil {
		return nil, err
	}
	return findings, nil
}

// readEntries needs a reader whose entries stay valid after their visit.
func readEntries(ctx context.Context, r txn.Reader, keys []stores.Key) ([]stores.Entry, error) {
	var entries []stores.Entry
	err := r.Get(ctx, keys, func(_ int, e stores.Entry) error {
		entries = append(entries, e)
		return nil
	})
	return entries, err
}
