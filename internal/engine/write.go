package engine

import (
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/join"
	"github.com/kvmap/kvmap/internal/engine/save"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/mem"
)

// Put writes structs: all or none, or on a sharded store each on its own. With insert,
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

// Modify reads a record, lets change alter it, and writes it, atomically.
func (c *Collection) Modify(
	ctx context.Context, key mem.Pointer, with, saving join.Tree, change func(mem.Pointer) error,
) (modified mem.Pointer, _ error) {
	err := c.db.Transact(ctx, func(tx *core.Tx) error {
		r, err := c.readerIn(ctx, tx, with)
		if err != nil {
			return err
		}
		modified, err = r.get(ctx, key)
		if err != nil {
			return err
		}
		request := save.Request{Binding: c.Binding, Roots: []mem.Pointer{modified}, Saving: saving}
		if len(saving) > 0 {
			request.Loaded = with.RecordsIn(modified)
		}
		if err := tx.AllowWrites(func() error { return change(modified) }); err != nil {
			return err
		}
		if err := saveUnderKey(ctx, tx, r.Schema, &request, key); err != nil {
			return err
		}
		return with.LoadMissing(ctx, tx, modified)
	})
	if err != nil {
		return nil, err
	}
	return modified, nil
}

// saveUnderKey writes a request's one root, unless it has lost the key that it was read by.
func saveUnderKey(ctx context.Context, tx *core.Tx, s *entity.Schema, request *save.Request, key mem.Pointer) error {
	var scratch []byte
	encoded, err := s.AppendKey(nil, &scratch, key)
	if err != nil {
		return err
	}
	if !s.HasKey(request.Roots[0], encoded, &scratch) {
		return s.FailInKey(encoded, errKeyChanged)
	}
	if err := request.InTx(ctx, tx); err != nil {
		return err
	}
	// Saving sets ref fields, which may be in the key.
	if len(request.Saving) > 0 && !s.HasKey(request.Roots[0], encoded, &scratch) {
		return s.FailInKey(encoded, errKeyChanged)
	}
	return nil
}

var errKeyChanged = errs.New(errs.ErrInvalid, "Modify cannot change the key: delete the record, and put a new one")

// Delete removes the records with some keys: all or none, or on a sharded store each on its own.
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
	return core.PartialError(c.Handle.DeleteEach(ctx, s, encoded, func(tx *core.Tx, i int) error {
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
