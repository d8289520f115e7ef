package untyped

import (
	"bytes"
	"context"
	"errors"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/errs"
)

// ErrOccupied is the ErrExists for a key, as opposed to a unique value.
var ErrOccupied = errs.New(errs.ErrExists, "a record has this key already")

// Put writes a document as a program writes a struct: it assigns an auto key, checks and
// raises the version, and enforces references. It returns what it stored. Without
// replace, a key that is taken is ErrOccupied.
func (e *Entity) Put(ctx context.Context, document []byte, replace bool) (Document, error) {
	var tally Tally
	key, err := e.Validate(document, &tally)
	if err != nil {
		return Document{}, errs.InRecord(e.Name, nil, err)
	}
	// A series moves the counter to just past an explicit key. The writer's own way
	// reserves a block, which a process that writes one record would waste.
	keys, err := e.ReserveKeys(ctx, tally)
	if err != nil {
		return Document{}, err
	}
	d := Document{Key: key, Value: document}
	if key == nil {
		replace = false
		d, err = e.withAutoKey(document, keys, 0)
		if err != nil {
			return Document{}, err
		}
	}

	written, err := e.writeOne(ctx, d.Key, func(tx *core.Tx) ([]byte, error) {
		// A record that cannot be read is reported, unless it is damaged and to be replaced.
		_, err := e.current(ctx, tx, d.Key)
		if err != nil && (!replace || !errors.Is(err, errs.ErrCorrupt)) {
			return nil, err
		}
		if replace {
			return e.put(ctx, tx, d, core.EvenDamaged)
		}
		return e.put(ctx, tx, d, core.NoRecord)
	})
	if err != nil && !errors.Is(err, errs.ErrUnknownOutcome) {
		return Document{}, errors.Join(err, e.ReleaseKeys(context.WithoutCancel(ctx), keys))
	}
	return written, err
}

// Modify replaces the record with a key by what change makes of its document, in one
// transaction, and returns what it stored. change may run more than once. It must leave
// the version as it is, which is then raised.
func (e *Entity) Modify(ctx context.Context, key []byte, change func(document []byte) ([]byte, error)) (Document, error) {
	return e.writeOne(ctx, key, func(tx *core.Tx) ([]byte, error) {
		old, err := e.current(ctx, tx, key)
		if err != nil {
			return nil, err
		}
		if !old.Exists() {
			return nil, errs.ErrNotFound
		}
		document, err := change(old.Document)
		if err != nil {
			return nil, err
		}
		newKey, err := e.schema.KeyField.AppendTuple(nil, document)
		if err != nil {
			return nil, err
		}
		if !bytes.Equal(newKey, key) {
			return nil, errs.InField(e.Key, errs.New(errs.ErrInvalid, "a key cannot change: put a new record, and delete this one"))
		}
		return e.put(ctx, tx, Document{Key: key, Value: document}, core.AnyRecord)
	})
}

// writeOne runs the transaction that writes the record with a key. write returns the
// document as stored.
func (e *Entity) writeOne(ctx context.Context, key []byte, write func(*core.Tx) ([]byte, error)) (Document, error) {
	var stored []byte
	err := e.db.Transact(ctx, func(tx *core.Tx) (err error) {
		stored, err = write(tx)
		return e.Fail(key, err)
	})
	if err != nil {
		return Document{}, err
	}
	return Document{Key: key, Value: stored}, nil
}

// current returns the record that a write is about to replace.
func (e *Entity) current(ctx context.Context, tx *core.Tx, key []byte) (entity.Record, error) {
	s, err := tx.Use(ctx, e.handle)
	if err != nil {
		return entity.Record{}, err
	}
	return tx.Record(ctx, s, key)
}

// put writes a document, and returns it as stored.
func (e *Entity) put(ctx context.Context, tx *core.Tx, d Document, expect core.Expectation) ([]byte, error) {
	document, err := e.callValidate(ctx, tx, d)
	if err != nil {
		return nil, err
	}
	m := &core.Mutation{Entity: e.handle, Key: d.Key, Value: core.Document(document), Expect: expect, Version: core.CheckVersion}
	err = tx.Write(ctx, func(w *core.Writer) error {
		w.KeyTaken = ErrOccupied
		return w.Apply(ctx, m)
	})
	if err != nil {
		return nil, err
	}
	return m.Stored, nil
}
