package engine

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/stores"
)

// encode returns the record for a document, in the entity's newest codec, and
// the document as it will be read back.
func (f *fit) encode(document []byte) (rec record.Record, _ []byte, err error) {
	if len(document) > doc.MaxSize {
		return rec, nil, doc.ErrTooBig
	}
	rec.Codec = f.Codec()
	rec.Payload, err = f.converter.FromDoc(rec.Codec, document)
	if err == nil && f.Message != "" {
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

// Put writes a document as Binding.Put writes an entity: it assigns an auto key,
// checks and raises the version, and enforces references. It returns what it
// stored. Without replace, a key that is taken is ErrExists.
func (u *Untyped) Put(ctx context.Context, document []byte, replace bool) (written Document, err error) {
	var tally Tally
	d := Document{Value: document}
	d.Key, err = u.Vet(document, &tally)
	if err != nil {
		return d, errs.InRecord(u.Name, nil, err)
	}
	keys, err := u.ReserveKeys(ctx, tally)
	if err != nil {
		return d, err
	}
	if d.Key == nil {
		replace = false
		d, err = u.fit.withAutoKey(document, keys, 0)
	}
	if err != nil {
		return d, err
	}
	err = u.binding.db.write(ctx, func(w *work) (err error) {
		written.Key = d.Key
		written.Value, err = u.put(ctx, w, d, replace)
		return u.Fail(d.Key, err)
	})
	if err != nil && !errors.Is(err, errs.ErrUnknownOutcome) {
		return written, errors.Join(err, u.ReleaseKeys(context.WithoutCancel(ctx), keys))
	}
	return written, err
}

// Modify replaces the record with a key by what change makes of its document, in
// one transaction, and returns what it stored. change may run more than once.
// The version must stay as it is, and is then raised.
func (u *Untyped) Modify(ctx context.Context, key []byte, change func(document []byte) ([]byte, error)) (written Document, err error) {
	written.Key = key
	err = u.binding.db.write(ctx, func(w *work) (err error) {
		written.Value, err = u.modify(ctx, w, key, change)
		return u.Fail(key, err)
	})
	return written, err
}

func (u *Untyped) modify(ctx context.Context, w *work, key []byte, change func([]byte) ([]byte, error)) ([]byte, error) {
	f, err := w.use(u.binding)
	if err != nil {
		return nil, err
	}
	old, err := w.read(ctx, f, key)
	if err != nil {
		return nil, err
	}
	if old.document == nil {
		return nil, errs.ErrNotFound
	}
	document, err := change(old.document)
	if err != nil {
		return nil, err
	}
	changedKey, err := f.key.AppendTuple(nil, document)
	if err != nil {
		return nil, err
	}
	if !bytes.Equal(changedKey, key) {
		return nil, errs.InField(f.Key, errs.New(errs.ErrInvalid, "a key cannot change: put a new record, and delete this one"))
	}
	return u.put(ctx, w, Document{key, document}, true)
}

func (u *Untyped) put(ctx context.Context, w *work, d Document, replace bool) ([]byte, error) {
	f, err := w.use(u.binding)
	if err != nil {
		return nil, err
	}
	old, err := w.read(ctx, f, d.Key)
	switch {
	case errors.Is(err, errs.ErrCorrupt) && replace:
		// The stored version is lost, so the document's own is taken for it.
		old = stored{}
		d.Value, err = f.raiseVersion(d.Value, stored{document: d.Value})
		err = errors.Join(err, w.purgeEntries(ctx, f, d.Key))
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
	if err != nil {
		return nil, err
	}
	if _, err := f.checkVersion(given, old); err != nil {
		return nil, err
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
		deleted = 0
		if err == nil {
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
