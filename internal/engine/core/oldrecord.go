package core

import (
	"cmp"
	"context"
	"errors"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/subset"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/crypt"
	"github.com/kvmap/kvmap/stores"
)

// oldRecord is what a mutation replaces. It is empty if there is no record, if nothing
// depends on it and so it was not read, or if it is damaged.
type oldRecord struct {
	entity.Record
	// sealed is the record as the store has it. It is valid until the transaction ends.
	sealed  []byte
	damaged bool
}

// needsOld reports whether a mutation depends on the content of the record that it replaces.
func (w *Writer) needsOld(m *Mutation) bool {
	s := m.Schema
	switch {
	case keepsDamage(s):
		return true
	case len(s.Indexers) > 0 || m.scoped() || m.hooks != nil || w.logsChanges(m):
		return true
	case m.Value.form == noValue:
		return len(s.Referrers) > 0
	case s.VersionField != nil || s.CreatedField != nil || m.Expect == NoOtherRecord || m.Value.form == editedForm:
		return true
	}
	return m.Value.form == structForm && (s.HasUnknownFields || w.tx.db.Sharded())
}

// readsKey reports whether applying a mutation reads its key in the transaction.
func (w *Writer) readsKey(m *Mutation) bool {
	if m.MustBeNew() {
		return w.tx.ReadBeforeWrite && !w.probesKey(m)
	}
	return w.needsOld(m)
}

// probesKey reports whether a key is looked up outside the transaction. On a sharded
// store, to read a generated key that is taken would make it the transaction's one record.
func (w *Writer) probesKey(m *Mutation) bool {
	return m.Expect == UnusedKey && w.tx.ReadBeforeWrite && w.tx.db.Sharded()
}

// readOld returns the record that a mutation replaces, and holds it to the expectation.
func (w *Writer) readOld(ctx context.Context, m *Mutation) (oldRecord, error) {
	if m.MustBeNew() {
		return oldRecord{}, w.requireFreeKey(ctx, m)
	}
	if !w.needsOld(m) {
		return oldRecord{}, nil
	}
	if w.tx.db.Sharded() && m.Value.form == structForm {
		if err := w.adoptSchemaOfOld(ctx, m); err != nil {
			return oldRecord{}, err
		}
	}
	if w.indexes.pendingFor(m.Schema, m.Key) { // this writer has written the record before
		if err := w.indexes.flush(ctx); err != nil {
			return oldRecord{}, err
		}
	}
	e, found, err := w.tx.GetOne(ctx, m.Schema.Space, m.Key)
	// If the store itself reports damage, the record may be whole, and the commit could
	// not check that it is unchanged. So that is overwritten only on request.
	if errors.Is(err, errs.ErrCorrupt) && m.Expect == EvenDamaged && !m.scoped() {
		return w.forgetDamaged(ctx, m)
	}
	if err != nil || !found {
		return oldRecord{}, errs.InRecord(m.Schema.Name, nil, err)
	}
	old, err := openRecord(m.Schema, e)
	if (errors.Is(err, errs.ErrCorrupt) || m.deletesLost(err)) && m.replacesDamage() {
		return w.forgetDamaged(ctx, m)
	}
	return oldRecord{Record: old, sealed: e.Value}, err
}

// forgetDamaged removes the index entries of the damaged record that a mutation replaces.
func (w *Writer) forgetDamaged(ctx context.Context, m *Mutation) (oldRecord, error) {
	return oldRecord{damaged: true}, w.indexes.purge(ctx, m.Schema, m.Key)
}

func (m *Mutation) replacesDamage() bool {
	if m.scoped() { // nothing shows whose record it is
		return false
	}
	if m.Value.form == noValue || m.Expect == EvenDamaged {
		return true
	}
	needsContent := m.Schema.VersionField != nil || m.Schema.HasUnknownFields || m.Value.form == editedForm
	return m.Expect == AnyRecord && !needsContent && !keepsDamage(m.Schema)
}

// keepsDamage reports whether Put must refuse to replace a record that does not open. One
// that fails authentication, or decompresses past the limit, is not to vanish unnoticed.
func keepsDamage(s *entity.Schema) bool { return s.Encrypted || s.Compressed }

// deletesLost reports whether a mutation deletes a record that is under a key which was given up.
func (m *Mutation) deletesLost(err error) bool {
	return m.Value.form == noValue && m.Schema.Locked == nil && errors.Is(err, crypt.ErrMissingKey)
}

func (w *Writer) requireFreeKey(ctx context.Context, m *Mutation) error {
	taken, err := w.keyIsTaken(ctx, m)
	if err != nil {
		return errs.InRecord(m.Schema.Name, nil, err)
	}
	if !taken {
		return nil
	}
	if m.Expect == NoRecord {
		return m.Schema.Fail(m.Key, cmp.Or(w.requireHolderWithin(ctx, m), w.KeyTaken, errs.ErrExists))
	}
	if err := m.Entity.Counter().Abandon(ctx); err != nil {
		return err
	}
	return errGeneratedKeyTaken
}

// requireHolderWithin returns ErrConstraint if a mutation's key is taken outside its scope.
func (w *Writer) requireHolderWithin(ctx context.Context, m *Mutation) error {
	if !m.scoped() {
		return nil
	}
	holder, err := w.tx.Record(ctx, m.Schema, m.Key)
	if err != nil || !holder.Exists() {
		return err
	}
	return m.requireWithin(holder.Document, subset.ErrOldOutside)
}

// keyIsTaken takes a key that the transaction has not read as free, for the commit to check.
func (w *Writer) keyIsTaken(ctx context.Context, m *Mutation) (bool, error) {
	space := m.Schema.Space
	if w.probesKey(m) {
		missing, err := w.tx.Missing(ctx, []stores.Key{{Space: space, Bytes: m.Key}})
		if err != nil || !missing[0] {
			return true, err
		}
	}
	if w.readsKey(m) {
		if _, _, err := w.tx.GetOne(ctx, space, m.Key); err != nil {
			return false, err
		}
	}
	return w.tx.Presume(space, m.Key, false), nil
}

// requireSame returns ErrExists unless a mutation's struct is the old record.
func requireSame(m *Mutation, old *oldRecord) error {
	stored, err := m.Schema.Decode(old.Record)
	if err != nil {
		return err
	}
	same, err := m.Schema.Equal(m.Value.pointer, stored)
	if err != nil || same {
		return err
	}
	return errs.New(errs.ErrExists, "it is stored with other values, and Insert replaces no record: "+
		"to refer to it, set only the ref field, and to replace it, use Put")
}
