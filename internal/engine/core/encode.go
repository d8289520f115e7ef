package core

import (
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/format/record"
)

// encode returns the record for a mutation's value, with a version unless that is nil.
// The Document of a struct's record is nil where the schema has no use for one.
func (w *Writer) encode(m *Mutation, old *oldRecord, version []byte) (entity.Record, error) {
	if m.Value.form == structForm {
		return w.encodeStruct(m, old, version)
	}
	next, err := encodeDocument(m, old, version)
	if err != nil {
		return entity.Record{}, err
	}
	m.Stored = next.Document
	return next, nil
}

func (w *Writer) encodeStruct(m *Mutation, old *oldRecord, version []byte) (next entity.Record, err error) {
	s := m.Schema
	p := m.Value.pointer
	hasVersionField := s.Model.Version != nil
	if version != nil && hasVersionField {
		if err := w.tx.setVersion(s, p, version); err != nil {
			return next, err
		}
	}

	// The document makes up for what the Go type does not declare.
	keepsFields := s.HasUnknownFields && old.Exists()
	addsVersion := version != nil && !hasVersionField
	needsDocument := keepsFields || addsVersion || len(s.Indexers) > 0 || s.ExpiresField != nil || len(s.Requirements) > 0 ||
		m.scoped()
	next.Record, next.Document, err = s.Converter.Encode(&w.encoded, p, needsDocument)
	if err != nil || !keepsFields && !addsVersion {
		return next, err
	}
	if keepsFields {
		if next.Document, err = s.KeepUnknownFields(next, old.Record); err != nil {
			return next, err
		}
	}
	if addsVersion {
		if next.Document, err = withVersion(s, next.Document, version); err != nil {
			return next, err
		}
	}
	return rewrite(s, next.Record, next.Document)
}

func encodeDocument(m *Mutation, old *oldRecord, version []byte) (entity.Record, error) {
	s := m.Schema
	document, err := withVersion(s, m.Value.document, version)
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
		if version == nil {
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
