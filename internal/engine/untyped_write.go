package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/doc"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/record"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// encode returns the record for a document, in the entity's newest codec, and
// the document as it will be read back.
func (f *fit) encode(document []byte) (rec record.Record, _ []byte, err error) {
	if len(document) > doc.MaxSize {
		return rec, nil, doc.ErrTooBig
	}
	rec.Codec = f.Codec()
	if rec.Payload, err = f.converter.FromDoc(rec.Codec, document); err == nil && f.Message != "" {
		document, err = f.converter.Doc(new([]byte), rec)
	}
	return rec, document, err
}

// keyOf returns a document's key, or nil if it is to get an auto key.
func (f *fit) keyOf(document []byte) ([]byte, error) {
	switch key, err := f.key.AppendTuple(nil, document); {
	case err != nil || !f.zeroKey.is(key):
		return key, err
	case f.Auto:
		return nil, nil
	}
	return nil, errs.InField(f.Key, errs.New(errs.ErrInvalid, "the key is missing or zero"))
}

// withAutoKey gives a document a new key: the number, or else a UUID.
func (f *fit) withAutoKey(document []byte, number uint64) (d Document, err error) {
	d.Value, err = f.key.Edit(nil, document, func([]byte) ([]byte, error) {
		if f.key.Type.Kind.Integer() {
			return msgp.AppendUint64(nil, number), nil
		}
		return appendUUID(nil, f.key.Type.Kind)
	})
	if err == nil {
		d.Key, err = f.key.AppendTuple(nil, d.Value)
	}
	return d, err
}

// reserveKeys raises the counter to past, if it is lower, and returns the first
// of n unused integer keys.
func (u *Untyped) reserveKeys(ctx context.Context, past, n uint64) (first uint64, err error) {
	if !u.Auto || !u.KeyType().Kind.Integer() {
		return 0, nil
	}
	db := u.binding.db
	err = db.runner.Run(ctx, func(tx *txn.Tx) error {
		stored, err := readCounter(ctx, tx, u.Name)
		if err == nil && stored < past {
			writeCounter(tx, u.Name, past)
		}
		return err
	})
	if err == nil && n > 0 {
		first, err = u.binding.table.counter.take(ctx, db, u.fit, past, n)
	}
	return first, errs.InRecord(u.Name, nil, err)
}

// Put writes a document as Binding.Put writes an entity: it assigns an auto key,
// checks and raises the version, and enforces references. It returns what it
// stored. Without replace, a key that is taken is ErrExists.
func (u *Untyped) Put(ctx context.Context, document []byte, replace bool) (written Document, err error) {
	d := Document{Value: document}
	if d.Key, err = u.fit.keyOf(document); err != nil {
		return d, errs.InRecord(u.Name, nil, err)
	}
	if d.Key != nil {
		_, err = u.reserveKeys(ctx, positive(d.Key), 0)
	} else if number, failed := u.reserveKeys(ctx, 0, 1); failed != nil {
		return d, failed
	} else {
		d, err = u.fit.withAutoKey(document, number)
		replace = false
	}
	if err != nil {
		return d, err
	}
	err = u.binding.db.write(ctx, func(w *work) (err error) {
		written.Key = d.Key
		written.Value, err = u.put(ctx, w, d, replace)
		return u.Fail(d.Key, err)
	})
	return written, err
}

func (u *Untyped) put(ctx context.Context, w *work, d Document, replace bool) ([]byte, error) {
	f, err := w.use(u.binding)
	if err != nil {
		return nil, err
	}
	old, err := w.read(ctx, f, d.Key)
	switch {
	case errors.Is(err, errs.ErrCorrupt) && replace && f.version == nil:
		old, err = stored{}, w.purgeEntries(ctx, f, d.Key)
	case err == nil && old.document != nil && !replace:
		err = ErrOccupied
	case err == nil && f.version != nil:
		d.Value, err = f.succeed(d.Value, old)
	}
	if err != nil {
		return nil, err
	}
	rec, document, err := f.encode(d.Value)
	x := indexer{work: w}
	if err == nil {
		err = w.put(&x, f, d.Key, old, rec, document)
	}
	if err == nil {
		err = x.finish(ctx)
	}
	return document, err
}

// ErrOccupied is the ErrExists for a key, as opposed to a unique value.
var ErrOccupied = errs.New(errs.ErrExists, "a record has this key already")

// succeed raises the version of a document, which must be that of old.
func (f *fit) succeed(document []byte, old stored) ([]byte, error) {
	given, err := f.version.Value(document)
	is, unread := f.storedVersion(old)
	if err := errors.Join(err, unread); err != nil {
		return nil, err
	}
	mine, _ := number(given)
	if theirs, _ := number(is); mine != theirs {
		return nil, errs.InField(f.Version, errs.New(errs.ErrConflict, "it is %d, and the store has %d: get the record again", int64(mine), int64(theirs)))
	}
	return f.raiseVersion(document, old)
}

// ErrWouldCascade says that a deletion was refused for what it would do to others.
var ErrWouldCascade = errs.New(errs.ErrReferenced, "that would delete or change the records that refer to it")

// Delete removes the records with some keys, all or none, and returns how many
// there were. Only with cascade does it let references reach other records.
func (u *Untyped) Delete(ctx context.Context, keys [][]byte, cascade bool) (deleted int, err error) {
	request := u.storeKeys(slices.CompactFunc(slices.SortedFunc(slices.Values(keys), slices.Compare), slices.Equal))
	err = u.binding.db.write(ctx, func(w *work) error {
		f, err := w.use(u.binding)
		if deleted = 0; err == nil {
			err = w.tx.Get(ctx, request, func(int, stores.Entry) error { deleted++; return nil })
		}
		if err == nil {
			err = w.remove(ctx, f, request)
		}
		own := w.tx.Changes()
		if err == nil {
			err = w.enforceRefs(ctx)
		}
		if err == nil && !cascade && w.tx.Changes() != own {
			return ErrWouldCascade
		}
		return err
	})
	return deleted, errs.InRecord(u.Name, nil, err)
}
