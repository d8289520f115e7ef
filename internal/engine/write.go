package engine

import (
	"bytes"
	"context"
	"errors"
	"sync/atomic"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// work is one run of a transaction, with what it owes to the schema.
type work struct {
	db *DB
	tx *txn.Tx
	// careful runs read what a first run presumes: that new keys and unique
	// values are free.
	careful bool
	// written and deleted are the records that references must be checked for.
	written, deleted []touched
	// explicit is what the counters of auto keys must pass after the commit.
	explicit explicitKeys
	// size is the bytes of records written.
	size int
	// writing says that a write is under way, and spoilt that two have overlapped.
	writing, spoilt atomic.Bool
}

type touched struct {
	fit *fit
	key []byte
	// when is how many changes the transaction had made by then.
	when int
}

// try runs fn, and undoes it if it fails.
func (w *work) try(fn func(*work) error) error {
	return w.tx.Try(func() error {
		written := len(w.written)
		deleted := len(w.deleted)
		w.tx.OnDiscard(func() {
			w.written = w.written[:written]
			w.deleted = w.deleted[:deleted]
		})
		return fn(w)
	})
}

// use returns a binding's fit, and makes the commit check that it is current,
// where a commit can.
func (w *work) use(b *Binding) (*fit, error) {
	f, err := b.current()
	if err == nil && !w.db.sharded() {
		w.tx.Presume(catalog.MarkerSpace, f.marker, true)
	}
	if err == nil {
		err = f.Writable()
	}
	return f, err
}

// prefetch reads keys in one request, for later gets to find.
func (w *work) prefetch(ctx context.Context, keys []stores.Key) error {
	if len(keys) == 0 {
		return nil
	}
	return w.tx.Get(ctx, keys, func(int, stores.Entry) error { return nil })
}

// stored is a record as the transaction sees it. The zero value is none.
type stored struct {
	record.Record
	document []byte
	expires  int64
}

// read returns the record under a key.
func (w *work) read(ctx context.Context, f *fit, key []byte) (s stored, err error) {
	e, found, err := w.tx.One(ctx, f.Name, key)
	if !found {
		return s, errs.InRecord(f.Name, nil, err)
	}
	o := opener{fit: f}
	s.document, err = o.openDoc(e)
	if err == nil {
		err = f.fail(key, f.indexable(o.rec))
	}
	s.Record = o.rec
	s.expires = e.Expires
	return s, err
}

// put writes a record over old, with its index entries. The document may be nil
// if the layout has no use for it.
func (w *work) put(x *indexer, f *fit, key []byte, old stored, rec record.Record, document []byte) error {
	if limit := w.db.caps.MaxKey; limit > 0 && len(key) > limit {
		return f.fail(key, errs.InField(f.goName(f.Key), errs.New(errs.ErrTooLarge, "the key has %d bytes, and the store's limit is %d", len(key), limit)))
	}
	rec.Generation = f.Generation
	x.sealed = f.sealer.Append(x.sealed[:0], key, rec)
	if limit := w.db.caps.MaxValue; limit > 0 && len(x.sealed) > limit {
		return f.fail(key, errs.New(errs.ErrTooLarge, "the record has %d bytes, and the store's limit is %d", len(x.sealed), limit))
	}
	expires, err := f.expiry(document)
	if err == nil {
		err = x.update(f, key, old, stored{document: document, expires: expires})
	}
	if err != nil {
		return f.fail(key, err)
	}
	w.db.loops.notePut(w.tx, f.Name, key, old.document, document)
	w.tx.Put(f.Name, key, x.sealed, expires)
	f.puts.Add(1)
	w.size += len(x.sealed)
	if f.enforcesRefs() {
		w.written = append(w.written, touched{f, key, w.tx.Changes()})
	}
	return nil
}

// Delete removes the records with some keys.
func (b *Binding) Delete(ctx context.Context, keys Keys) error {
	if err := b.recheck(ctx, nil); err != nil {
		return err
	}
	if keys.Len > 1 && b.db.apart(ctx) {
		return b.deleteApart(ctx, keys)
	}
	return b.db.write(ctx, func(w *work) (err error) {
		g := new(getter)
		if g.fit, err = w.use(b); err != nil {
			return err
		}
		if err := g.request(keys); err != nil {
			return err
		}
		return w.remove(ctx, g.fit, g.keys)
	})
}

// remove deletes records and their index entries. Damaged ones can be deleted.
func (w *work) remove(ctx context.Context, f *fit, keys []stores.Key) error {
	if len(f.indexes) == 0 && len(f.Referrers) == 0 {
		for _, k := range keys {
			if limit := w.db.caps.MaxKey; limit == 0 || len(k.Bytes) <= limit {
				w.tx.Delete(f.Name, k.Bytes)
			}
		}
		return nil
	}
	if err := w.prefetch(ctx, keys); err != nil {
		return errs.InRecord(f.Name, nil, err)
	}
	x := indexer{work: w}
	for _, k := range keys {
		old, err := w.read(ctx, f, k.Bytes)
		switch {
		case errors.Is(err, errs.ErrCorrupt):
			err = w.purgeEntries(ctx, f, k.Bytes)
		case err == nil && old.document == nil:
			continue
		case err == nil:
			err = f.fail(k.Bytes, x.update(f, k.Bytes, old, stored{}))
		}
		if err != nil {
			return err
		}
		w.tx.Delete(f.Name, k.Bytes)
		if len(f.Referrers) > 0 {
			w.deleted = append(w.deleted, touched{f, k.Bytes, w.tx.Changes()})
		}
	}
	return x.finish(ctx)
}

// purgeEntries deletes the index entries of a record that cannot be read, which
// takes a search of each index.
func (w *work) purgeEntries(ctx context.Context, f *fit, key []byte) error {
	for _, x := range f.indexes {
		var mine [][]byte
		err := txn.Each(ctx, w.tx, stores.Range{Space: x.Space}, func(e stores.Entry) error {
			if owner, _ := x.RecordKey(e); bytes.Equal(owner, key) {
				mine = append(mine, bytes.Clone(e.Key))
			}
			return nil
		})
		if err != nil {
			return f.fail(key, err)
		}
		for _, entry := range mine {
			w.tx.Delete(x.Space, entry)
		}
	}
	return nil
}
