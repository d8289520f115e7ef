package core

import (
	"bytes"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/schema"
	"github.com/kvmap/kvmap/internal/mem"
)

// Edit is a change that a write has made to a caller's struct, such as a new key.
// It is undone if the write fails.
type Edit struct {
	Undo func()
	// KeepIfUnknown keeps the change if the commit may have happened.
	KeepIfUnknown bool
}

// Remember arranges for an edit of the struct at p to be undone if the write fails.
func (tx *Tx) Remember(p mem.Pointer, edit Edit) {
	if edit.KeepIfUnknown {
		tx.OnFailure(edit.Undo)
	} else {
		tx.OnDiscard(edit.Undo)
	}
	if tx.edits != nil {
		tx.edits[p] = append(tx.edits[p], edit)
	}
}

// SetField gives a ref field of the struct at p a msgpack value, and reports
// whether that changed it. Like a generated key, the value stays if the commit may have
// happened, so that the caller can look for the record.
func (tx *Tx) SetField(field *schema.Field, p mem.Pointer, value []byte) (changed bool, _ error) {
	undo, err := setField(field, p, value)
	if undo == nil {
		return false, err
	}
	tx.Remember(p, Edit{Undo: undo, KeepIfUnknown: true})
	return true, nil
}

// SetManaged gives the struct at p those of some fields that it has. That is undone even if
// the commit may have happened, so that a repeated write cannot pass for a new version.
func (tx *Tx) SetManaged(p mem.Pointer, fields []entity.Managed) error {
	for _, f := range fields {
		if f.Field == nil {
			continue
		}
		undo, err := setField(f.Field, p, f.Value)
		if err != nil {
			return err
		}
		if undo != nil {
			tx.Remember(p, Edit{Undo: undo})
		}
	}
	return nil
}

// setField returns how to undo the change, or nil if there was none.
func setField(field *schema.Field, p mem.Pointer, value []byte) (undo func(), _ error) {
	was, err := field.Append(nil, p)
	if err != nil || bytes.Equal(was, value) {
		return nil, err
	}
	if err := field.Set(p, value); err != nil {
		return nil, errs.InField(field.GoPath, errs.New(errs.ErrTooLarge, "the new value does not fit the field: %v", err))
	}
	// A number has several encodings, so only the field's own tells whether it changed.
	// That goes in the spare capacity of was.
	both, err := field.Append(was, p)
	if err == nil && bytes.Equal(was, both[len(was):]) {
		return nil, nil
	}
	return func() { _ = field.Set(p, was) }, nil // the field held this value before
}

// EditLog has the edits of each struct, for a write whose records are committed, and
// so fail, one by one.
type EditLog map[mem.Pointer][]Edit

// RecordEdits returns a log that gets the transaction's further edits.
func (tx *Tx) RecordEdits() EditLog {
	tx.edits = EditLog{}
	return tx.edits
}

// Undo undoes the edits of the struct at p.
func (log EditLog) Undo(p mem.Pointer, outcomeUnknown bool) {
	for _, edit := range slices.Backward(log[p]) {
		if !edit.KeepIfUnknown || !outcomeUnknown {
			edit.Undo()
		}
	}
	delete(log, p)
}
