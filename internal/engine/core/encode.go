package core

import (
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/format/record"
)

// managedFields appends the fields that the writer sets for a mutation, with their values.
func (w *Writer) managedFields(ctx context.Context, fields []entity.Managed, m *Mutation, old *oldRecord) ([]entity.Managed, error) {
	s := m.Schema
	isStruct := m.Value.form == structForm
	version, err := w.versionAfter(m, old)
	if err != nil {
		return nil, err
	}
	if version != nil {
		field := entity.Managed{Path: s.VersionField, Value: version}
		if isStruct {
			field.Field = s.Model.Version
		}
		fields = append(fields, field)
	}
	if !s.HasTimes() || m.verbatim() {
		return fields, nil
	}
	if w.tx.now == nil {
		w.tx.now = entity.Now()
	}
	times := entity.Times{Now: w.tx.now, Old: old.Document, Struct: isStruct}
	if w.KeepTimes || w.tx.db.Hooks.InMigration(ctx) {
		times.Given = m.Value.document
		if isStruct {
			if times.Given, err = s.DocumentOf(m.Value.pointer); err != nil {
				return nil, err
			}
		}
	}
	return s.AppendTimes(fields, times)
}

// encode returns the record for a mutation's value, with its version and its times.
// The Document of a struct's record is nil where the schema has no use for one.
func (w *Writer) encode(ctx context.Context, m *Mutation, old *oldRecord) (entity.Record, error) {
	var room [3]entity.Managed
	managed, err := w.managedFields(ctx, room[:0], m, old)
	if err != nil {
		return entity.Record{}, err
	}
	if m.Value.form == structForm {
		return w.encodeStruct(m, old, managed)
	}
	next, err := encodeDocument(m, old, managed)
	if err != nil {
		return entity.Record{}, err
	}
	m.Stored = next.Document
	return next, nil
}

func (w *Writer) encodeStruct(m *Mutation, old *oldRecord, managed []entity.Managed) (next entity.Record, err error) {
	s := m.Schema
	p := m.Value.pointer
	if err := w.tx.SetManaged(p, managed); err != nil {
		return next, err
	}

	// The document makes up for what the Go type does not declare.
	keepsFields := s.HasUnknownFields && old.Exists()
	addsFields := slices.ContainsFunc(managed, func(f entity.Managed) bool { return f.Field == nil })
	// A plugin may store a time less precisely, and the struct is to have what a read gives.
	roundsTimes := s.HasTimes() && !record.BuiltIn(s.Model.Entity.Codec())
	needsDocument := keepsFields || addsFields || roundsTimes || len(s.Indexers) > 0 || s.ExpiresField != nil ||
		len(s.Requirements) > 0 || m.scoped()
	next.Record, next.Document, err = s.Converter.Encode(&w.encoded, p, needsDocument)
	if err != nil {
		return next, err
	}
	if roundsTimes {
		if err := entity.ReadManaged(managed, next.Document); err != nil {
			return next, err
		}
		if err := w.tx.SetManaged(p, managed); err != nil {
			return next, err
		}
	}
	if !keepsFields && !addsFields {
		return next, nil
	}
	if keepsFields {
		if next.Document, err = s.KeepUnknownFields(next, old.Record); err != nil {
			return next, err
		}
	}
	if next.Document, err = entity.WithManaged(next.Document, managed); err != nil {
		return next, err
	}
	return rewrite(s, next.Record, next.Document)
}

func encodeDocument(m *Mutation, old *oldRecord, managed []entity.Managed) (entity.Record, error) {
	s := m.Schema
	document, err := entity.WithManaged(m.Value.document, managed)
	if err != nil {
		return entity.Record{}, err
	}
	switch m.Value.form {
	case editedForm:
		// A plugin's record is rewritten by way of the Go type, which must hold all of it.
		if s.HasUnknownFields && !record.BuiltIn(old.Codec) {
			if err := s.Converter.CheckLossless(old.Record.Record); err != nil {
				return entity.Record{}, err
			}
		}
		return rewrite(s, old.Record.Record, document)
	case encodedForm:
		if len(managed) == 0 {
			return *m.Value.record, nil
		}
		return rewrite(s, m.Value.record.Record, document)
	default:
		return s.Encode(document)
	}
}

// rewrite returns a record in the codec of another, with a changed document.
func rewrite(s *entity.Schema, rec record.Record, document []byte) (entity.Record, error) {
	rec, err := s.Converter.Rewrite(rec, document)
	return entity.Record{Record: rec, Document: document}, err
}
