package core

import (
	"bytes"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/mem"
)

// VersionRule says what becomes of the version field, in an entity that has one.
// Every rule but KeepVersion stops a copy that was read earlier from overwriting the record.
type VersionRule uint8

const (
	// CheckVersion demands that the value has the stored version, and writes the next.
	// A struct whose type lacks the version tag is written as by RaiseVersion.
	CheckVersion VersionRule = iota
	// RaiseVersion writes the version after the stored one, whatever the value has.
	RaiseVersion
	// KeepVersionIfLater writes a document's own version if that is later than the stored
	// one, and otherwise the next. A document that changes nothing is written as it is,
	// so that an import can be repeated.
	KeepVersionIfLater
	// KeepVersion writes the value's own version.
	KeepVersion
)

// versionAfter applies a mutation's rule. It returns the version to write, in msgpack,
// or nil to leave the value's own.
func (w *Writer) versionAfter(m *Mutation, old *oldRecord) ([]byte, error) {
	s := m.Schema
	if s.VersionField == nil || m.Version == KeepVersion {
		return nil, nil
	}
	stored, err := s.DocumentVersion(old.Document)
	if err != nil {
		return nil, err
	}
	if m.Version == RaiseVersion || m.Value.form == structForm && s.Model.Version == nil {
		return stored.Next(s)
	}
	own, err := w.ownVersion(m)
	if err != nil {
		return nil, err
	}
	if m.Version == KeepVersionIfLater {
		if !old.Exists() || own.LaterThan(stored) || bytes.Equal(m.Value.document, old.Document) {
			return nil, nil
		}
		return stored.Next(s)
	}
	if old.damaged { // its version is lost, so the value's own stands for it
		return own.Next(s)
	}
	if err := s.RequireVersion(own, stored, old.Exists()); err != nil {
		return nil, err
	}
	return stored.Next(s)
}

func (w *Writer) ownVersion(m *Mutation) (entity.Version, error) {
	if m.Value.form == structForm {
		return m.Schema.StructVersion(m.Value.pointer, &w.scratch)
	}
	return m.Schema.DocumentVersion(m.Value.document)
}

// AdvanceVersion raises the version of the struct at p by one, if its type has one.
// It is for a struct that the writer does not get. The result undoes it, and may be nil.
func AdvanceVersion(s *entity.Schema, p mem.Pointer) (undo func(), _ error) {
	if s.Model.Version == nil {
		return nil, nil
	}
	own, err := s.StructVersion(p, new([]byte))
	if err != nil {
		return nil, err
	}
	next, err := own.Next(s)
	if err != nil {
		return nil, err
	}
	return setField(s.Model.Version, p, next)
}
