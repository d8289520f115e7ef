package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/join"
	"github.com/kvmap/kvmap/internal/engine/save"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/txn"
)

// Put writes structs: all or none, or on an unordered store each on its own. With insert,
// it replaces no record.
func (c *Collection) Put(ctx context.Context, structs []mem.Pointer, saving join.Tree, insert bool) error {
	request := save.Request{Binding: c.Binding, Roots: structs, Saving: saving, Insert: insert}
	several := len(structs) > 1 || len(saving) > 0
	if several && c.db.CommitsPerRecord(ctx) {
		_, _, err := request.PerRecord(ctx)
		return err
	}
	return c.db.Transact(ctx, func(tx *core.Tx) error { return request.InTx(ctx, tx) })
}

// Modification is a change to records that a transaction has read.
type Modification struct {
	With, Saving join.Tree
	Change       func(mem.Pointer) error
	// Create makes a missing record start as the zero value with its key.
	Create bool
}

// Modify reads a record, changes it, and writes it, atomically.
func (c *Collection) Modify(ctx context.Context, key mem.Pointer, m Modification) (modified mem.Pointer, _ error) {
	err := c.db.Transact(ctx, func(tx *core.Tx) error {
		r, err := c.readerIn(ctx, tx, m.With)
		if err != nil {
			return err
		}
		modified, err = r.get(ctx, key)
		if m.Create && errors.Is(err, errs.ErrNotFound) {
			modified, err = r.create(ctx, key)
		}
		if err != nil {
			return err
		}
		var scratch []byte
		encoded, err := r.Schema.AppendKey(nil, &scratch, key)
		if err != nil {
			return err
		}
		if err := m.apply(ctx, tx, &r, []mem.Pointer{modified}, [][]byte{encoded}); err != nil {
			return err
		}
		return m.With.LoadMissing(ctx, tx, modified)
	})
	if err != nil {
		return nil, err
	}
	return modified, nil
}

// create returns the zero struct with a key, as if it had been read.
func (r *reader) create(ctx context.Context, key mem.Pointer) (mem.Pointer, error) {
	s := r.Schema
	var value []byte
	encoded, err := s.AppendKey(nil, &value, key)
	if err != nil {
		return nil, err
	}
	if s.Model.Entity.Auto && s.ZeroKey.Is(encoded) {
		return nil, s.FailInKey(nil, errs.New(errs.ErrInvalid, "Upsert needs a key that is not zero: Insert generates one"))
	}
	structs := []mem.Pointer{mem.New(s.Model.Go)}
	if err := s.Model.Key.Set(structs[0], value); err != nil {
		return nil, s.FailInKey(encoded, err)
	}
	return structs[0], r.read(ctx, &structs, func(txn.Reader) error { return nil })
}

// apply changes structs that r has read by some encoded keys, and writes them.
func (m *Modification) apply(ctx context.Context, tx *core.Tx, r *reader, structs []mem.Pointer, keys [][]byte) error {
	request := save.Request{Binding: r.binding, Roots: structs, Saving: m.Saving}
	if len(m.Saving) > 0 {
		request.Loaded = m.With.RecordsIn(structs...)
	}
	for _, p := range structs {
		if err := tx.AllowWrites(func() error { return m.Change(p) }); err != nil {
			return err
		}
	}
	if err := checkKeysKept(r.Schema, structs, keys); err != nil {
		return err
	}
	if err := request.InTx(ctx, tx); err != nil || len(m.Saving) == 0 {
		return err
	}
	// Saving sets ref fields, which may be in the key.
	return checkKeysKept(r.Schema, structs, keys)
}

// checkKeysKept returns ErrInvalid if a struct has lost the key that it was read by.
func checkKeysKept(s *entity.Schema, structs []mem.Pointer, keys [][]byte) error {
	var scratch []byte
	for i, p := range structs {
		if !s.HasKey(p, keys[i], &scratch) {
			return s.FailInKey(keys[i], errKeyChanged)
		}
	}
	return nil
}

var errKeyChanged = errs.New(errs.ErrInvalid, "Modify, Upsert and Update cannot change the key: delete the record, and put a new one")

// Delete removes the records with some keys: all or none, or on an unordered store each on its own.
func (c *Collection) Delete(ctx context.Context, keys Keys) error {
	if keys.Len > 1 && c.db.CommitsPerRecord(ctx) {
		return c.deleteEach(ctx, keys)
	}
	return c.db.Transact(ctx, func(tx *core.Tx) error {
		s, err := tx.Use(ctx, c.Handle)
		if err != nil {
			return err
		}
		encoded, err := appendKeys(make([][]byte, 0, keys.Len), s, keys)
		if err != nil {
			return err
		}
		return tx.Apply(ctx, core.Deletions(c.Handle, encoded)...)
	})
}

func (c *Collection) deleteEach(ctx context.Context, keys Keys) error {
	s, err := c.Handle.SchemaToWrite(ctx)
	if err != nil {
		return err
	}
	encoded, err := appendKeys(nil, s, keys)
	if err != nil {
		return err
	}
	return core.PartialError(c.Handle.WriteEach(ctx, s, encoded, func(tx *core.Tx, i int) error {
		return tx.Apply(ctx, &core.Mutation{Entity: c.Handle, Key: encoded[i]})
	}))
}

// appendKeys appends the encoded form of each key.
func appendKeys(encoded [][]byte, s *entity.Schema, keys Keys) (_ [][]byte, err error) {
	var all, scratch []byte
	for i := range keys.Len {
		start := len(all)
		all, err = s.AppendKey(all, &scratch, keys.at(s, i))
		if err != nil {
			return nil, err
		}
		encoded = append(encoded, slices.Clip(all[start:]))
	}
	return encoded, nil
}
