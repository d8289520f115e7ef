package core

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// On an unordered store a commit holds one key. So it can check neither a range nor the
// catalog, and this file has what stands in for those checks.

// CommitsPerRecord reports whether a call made with ctx gives each record a transaction
// of its own: the store is unordered, and ctx belongs to no transaction.
func (db *DB) CommitsPerRecord(ctx context.Context) bool {
	if !db.Sharded() {
		return false
	}
	s, err := db.scope(ctx)
	return s == nil && err == nil
}

// JoinSource returns what a write made with ctx loads related records from.
func (tx *Tx) JoinSource(ctx context.Context) txn.Reader {
	if tx.db.CommitsPerRecord(ctx) {
		return tx.db.Uncached()
	}
	return tx.Tx
}

// adoptSchemaOfOld gives a mutation a later schema if the record that it replaces was
// written under one, so that the fields which were added are kept.
func (w *Writer) adoptSchemaOfOld(ctx context.Context, m *Mutation) error {
	s := m.Schema
	e, found, err := w.tx.GetOne(ctx, s.Space, m.Key)
	if err != nil || !found {
		return s.Fail(m.Key, err)
	}
	old, _ := s.Sealer.Open(e.Key, e.Value) // readOld deals with damage
	if old.Generation <= s.Generation {
		return nil
	}
	if m.Entity.Layout().Generation < old.Generation {
		if err := w.tx.db.Schemas.Load(ctx, s.Name); err != nil {
			return s.Fail(m.Key, err)
		}
	}
	w.lastEntity = nil
	if err := w.bind(ctx, m); err != nil {
		return err
	}
	if m.Schema.Generation < old.Generation {
		return s.Fail(m.Key, errs.New(errs.ErrSchema, "the record is newer than the catalog, and may have fields that a write would lose: "+
			"restore the catalog, or delete the record"))
	}
	return nil
}

// noScans is an unordered store as transactions see it.
type noScans struct{ stores.Store }

func (noScans) Scan(context.Context, []stores.Range, func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	return nil, errs.New(errs.ErrUnsupported, "the store is unordered, so a transaction cannot scan: run the query outside Update and View")
}

// entryByEntry commits an edit of the catalog one entry at a time, each if it is
// unchanged. It leaves out the markers, which no write could check. An edit only adds,
// so a run after a conflict finishes what the last one began.
type entryByEntry struct{ stores.Store }

func (s entryByEntry) Commit(ctx context.Context, b *stores.Batch) error {
	for i, check := range b.Checks {
		at := slices.IndexFunc(b.Writes, func(w stores.Write) bool { return w.Space == check.Space && bytes.Equal(w.Key, check.Key) })
		if at < 0 {
			continue
		}
		err := s.Store.Commit(ctx, &stores.Batch{Checks: b.Checks[i : i+1], Writes: b.Writes[at : at+1]})
		if _, failed := errors.AsType[*stores.CheckError](err); failed {
			return &stores.CheckError{Index: i}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
