package core

import (
	"bytes"
	"context"
	"errors"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/index"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// indexWriter keeps indexes right through a write of several records. It holds back
// the entries of unique values until flush, so that the records may swap them.
type indexWriter struct {
	tx *Tx
	// claims are unique entries to add, if no other record has them.
	claims []uniqueEntry
	// releases are unique entries to remove, if they are their record's. While an index
	// is being built, another record with the same values may have the entry.
	releases []uniqueEntry
	// pendingSince is the transaction's count of changes when the first of those was added.
	pendingSince int
	// knownFree is nil unless [Writer.SkipUniqueChecks] was called.
	knownFree func(x *index.Index, key []byte) bool
	// hidesHolders keeps an error from naming the record that has a value, which may be outside a scope.
	hidesHolders bool

	oldEntries index.Entries
	newEntries index.Entries
}

// uniqueEntry is a record's entry in a unique index.
type uniqueEntry struct {
	schema    *entity.Schema
	index     *index.Index
	key       []byte
	recordKey []byte
	expires   int64
}

func (e uniqueEntry) storeKey() stores.Key { return stores.Key{Space: e.index.Space, Bytes: e.key} }

// recycled returns an indexWriter that has nothing of w but its memory.
func (w *indexWriter) recycled() indexWriter {
	return indexWriter{
		claims:     mem.Recycle(w.claims),
		oldEntries: w.oldEntries.Recycled(),
		newEntries: w.newEntries.Recycled(),
	}
}

func (w *indexWriter) pending() bool { return len(w.claims) > 0 || len(w.releases) > 0 }

// pendingFor reports whether entries that are held back may be those of a record.
func (w *indexWriter) pendingFor(s *entity.Schema, key []byte) bool {
	return w.pending() && w.tx.ChangedSince(s.Space, key, w.pendingSince)
}

// update changes every index from a record's old state to its next. Either may be none.
func (w *indexWriter) update(s *entity.Schema, key []byte, old, next *entity.Record) error {
	for _, x := range s.Indexers {
		if err := w.updateOne(s, x, key, old, next); err != nil {
			return err
		}
	}
	return nil
}

func (w *indexWriter) updateOne(s *entity.Schema, x *index.Index, key []byte, old, next *entity.Record) error {
	// A record from before the index may be too large for it, and then has no entries.
	if err := w.oldEntries.Derive(x, key, old.Document); err != nil && !errors.Is(err, errs.ErrTooLarge) {
		return err
	}
	err := w.newEntries.Derive(x, key, next.Document)
	if errors.Is(err, errs.ErrTooLarge) {
		return errs.InField(s.GoName(x.Fields...), err)
	}
	if err != nil {
		return err
	}
	for _, e := range w.oldEntries.List {
		switch {
		case w.newEntries.Has(e.Key):
		case e.Unique && x.Building:
			w.holdBack(&w.releases, uniqueEntry{schema: s, index: x, key: e.Key, recordKey: key})
		case !w.tx.keyTooLong(e.Key): // the store cannot have a longer one
			w.tx.Delete(x.Space, e.Key)
		}
	}
	for _, e := range w.newEntries.List {
		had := w.oldEntries.Has(e.Key)
		switch {
		case had && old.Expires == next.Expires:
		case w.tx.keyTooLong(e.Key):
			return errs.InField(s.GoName(x.Fields...), errs.New(errs.ErrTooLarge,
				"its index entry would have %d bytes, and the store's limit is %d: index a hash or a prefix of the value",
				len(e.Key), w.tx.db.Capabilities.MaxKey))
		case e.Unique && (!had || x.Building):
			w.holdBack(&w.claims, uniqueEntry{schema: s, index: x, key: e.Key, recordKey: key, expires: next.Expires})
		default:
			w.tx.Put(x.Space, e.Key, e.Value(key), next.Expires)
		}
	}
	return nil
}

func (w *indexWriter) holdBack(list *[]uniqueEntry, e uniqueEntry) {
	if !w.pending() {
		w.pendingSince = w.tx.Changes()
	}
	e.key = w.tx.CopyBytes(e.key)
	*list = append(*list, e)
}

// flush writes the entries that were held back, or returns ErrExists.
func (w *indexWriter) flush(ctx context.Context) error {
	if err := w.prefetchHolders(ctx); err != nil {
		return err
	}
	for _, e := range w.releases {
		holder, _, err := w.tx.GetOne(ctx, e.index.Space, e.key)
		if err != nil {
			return err
		}
		if bytes.Equal(holder.Value, e.recordKey) {
			w.tx.Delete(e.index.Space, e.key)
		}
	}
	for _, e := range w.claims {
		if err := w.claim(ctx, e); err != nil {
			return err
		}
	}
	w.claims = mem.Recycle(w.claims)
	w.releases = w.releases[:0]
	return nil
}

func (w *indexWriter) prefetchHolders(ctx context.Context) error {
	var keys []stores.Key
	for _, e := range w.releases {
		keys = append(keys, e.storeKey())
	}
	if w.tx.ReadBeforeWrite {
		for _, e := range w.claims {
			keys = append(keys, e.storeKey())
		}
	}
	return w.tx.Prefetch(ctx, keys)
}

// claim takes an entry that the transaction has not read as free, for the commit to check.
func (w *indexWriter) claim(ctx context.Context, e uniqueEntry) error {
	knownFree := w.knownFree != nil && w.knownFree(e.index, e.key)
	if !knownFree && w.tx.Presume(e.index.Space, e.key, false) {
		holder, _, err := w.tx.GetOne(ctx, e.index.Space, e.key)
		if err != nil {
			return err
		}
		if !bytes.Equal(holder.Value, e.recordKey) {
			return w.errTaken(e, holder.Value)
		}
	}
	w.tx.Put(e.index.Space, e.key, e.recordKey, e.expires)
	return nil
}

// SkipUniqueChecks lets a bulk load save the lookup of unique values. The writer calls
// knownFree with each entry that it is about to add to a unique index, and does not check
// one for which that returns true. So the index must have no other writer.
func (w *Writer) SkipUniqueChecks(knownFree func(x *index.Index, key []byte) bool) {
	w.indexes.knownFree = knownFree
}

func (w *indexWriter) errTaken(e uniqueEntry, holder []byte) error {
	s := e.schema
	other := "another record"
	if !w.hidesHolders {
		other = s.Describe(holder)
	}
	err := errs.New(errs.ErrExists, "it must be unique, and %s has the same value", other)
	if s.LacksAny(e.index.Fields) {
		err = errs.New(errs.ErrSchema, "%w, as this program lacks the field: declare it, or drop it with a migration", err)
	}
	return s.Fail(e.recordKey, errs.InField(s.GoName(e.index.Fields...), err))
}

// purge deletes the index entries of a record that cannot be read, which takes a scan
// of each index.
func (w *indexWriter) purge(ctx context.Context, s *entity.Schema, key []byte) error {
	for _, x := range s.Indexers {
		var entries [][]byte
		err := txn.Each(ctx, w.tx.Tx, stores.Range{Space: x.Space}, func(e stores.Entry) error {
			owner, _ := x.RecordKey(e) // a damaged entry is nobody's
			if bytes.Equal(owner, key) {
				entries = append(entries, bytes.Clone(e.Key))
			}
			return nil
		})
		if err != nil {
			return s.Fail(key, err)
		}
		for _, entry := range entries {
			w.tx.Delete(x.Space, entry)
		}
	}
	return nil
}

// AddToIndex adds the records with some keys to one index, as they are now. It is for
// building and repairing an index.
func (tx *Tx) AddToIndex(ctx context.Context, s *entity.Schema, x *index.Index, keys []stores.Key) error {
	if err := tx.Prefetch(ctx, keys); err != nil {
		return err
	}
	w := indexWriter{tx: tx}
	for _, key := range keys {
		current, err := tx.Record(ctx, s, key.Bytes)
		if err != nil {
			return s.Fail(key.Bytes, err)
		}
		if err := w.updateOne(s, x, key.Bytes, &entity.Record{}, &current); err != nil {
			return s.Fail(key.Bytes, err)
		}
	}
	return w.flush(ctx)
}
