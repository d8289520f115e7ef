package core

import (
	"bytes"
	"fmt"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/errs"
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

// version is the value of a version field, of any integer type.
type version struct {
	bits     uint64
	negative bool
}

// readVersion reads msgpack. Nil, for a record or a field that is absent, is 0.
func readVersion(value []byte) version {
	signed, _, err := msgp.ReadInt64Bytes(value)
	if err == nil {
		return version{bits: uint64(signed), negative: signed < 0}
	}
	unsigned, _, _ := msgp.ReadUint64Bytes(value)
	return version{bits: unsigned}
}

func (v version) laterThan(other version) bool {
	if v.negative != other.negative {
		return other.negative
	}
	return v.bits > other.bits
}

// next returns the version that follows, in msgpack, or ErrTooLarge.
func (v version) next(s *entity.Schema) ([]byte, error) {
	if v.negative {
		return msgp.AppendInt64(nil, int64(v.bits)+1), nil
	}
	if _, greatest := s.VersionField.Type.Kind.Range(); v.bits >= greatest {
		err := errs.New(errs.ErrTooLarge, "the version has reached the most that %s holds: widen the field", s.VersionField.Type)
		return nil, errs.InField(s.GoName(s.Version), err)
	}
	return msgp.AppendUint64(nil, v.bits+1), nil
}

// documentVersion returns 0 for a nil document.
func documentVersion(s *entity.Schema, document []byte) (version, error) {
	if document == nil {
		return version{}, nil
	}
	value, err := s.VersionField.Value(document)
	return readVersion(value), err
}

// structVersion returns 0 for a nil struct. It reuses *scratch.
func structVersion(s *entity.Schema, p mem.Pointer, scratch *[]byte) (_ version, err error) {
	if p == nil {
		return version{}, nil
	}
	*scratch, err = s.Model.Version.Append((*scratch)[:0], p)
	return readVersion(*scratch), err
}

// versionAfter applies a mutation's rule. It returns the version to write, in msgpack,
// or nil to leave the value's own.
func (w *Writer) versionAfter(m *Mutation, old *oldRecord) ([]byte, error) {
	s := m.Schema
	if s.VersionField == nil || m.Version == KeepVersion {
		return nil, nil
	}
	stored, err := documentVersion(s, old.Document)
	if err != nil {
		return nil, err
	}
	if m.Version == RaiseVersion || m.Value.form == structForm && s.Model.Version == nil {
		return stored.next(s)
	}
	own, err := w.ownVersion(m)
	if err != nil {
		return nil, err
	}
	if m.Version == KeepVersionIfLater {
		if !old.Exists() || own.laterThan(stored) || bytes.Equal(m.Value.document, old.Document) {
			return nil, nil
		}
		return stored.next(s)
	}
	if old.damaged { // its version is lost, so the value's own stands for it
		return own.next(s)
	}
	if err := compareVersions(s, own, stored, old.Exists()); err != nil {
		return nil, err
	}
	return stored.next(s)
}

func (w *Writer) ownVersion(m *Mutation) (version, error) {
	if m.Value.form == structForm {
		return structVersion(m.Schema, m.Value.pointer, &w.scratch)
	}
	return documentVersion(m.Schema, m.Value.document)
}

// compareVersions returns ErrConflict unless a write's version is the stored one.
func compareVersions(s *entity.Schema, own, stored version, exists bool) error {
	if own == stored {
		return nil
	}
	cause := fmt.Sprintf("the store has %d: read the record again", int64(stored.bits))
	if !exists {
		gone := "was deleted"
		if s.ExpiresField != nil {
			gone = "was deleted or has expired"
		}
		cause = "the record " + gone + ", or never existed: a new record takes version 0"
	}
	return errs.InField(s.GoName(s.Version), errs.New(errs.ErrConflict, "the write has version %d, and %s", int64(own.bits), cause))
}

// CompareVersions returns the ErrConflict that a write of the struct at p would get,
// given the stored record as a struct, or nil for none.
func CompareVersions(s *entity.Schema, p, stored mem.Pointer) error {
	if s.Model.Version == nil {
		return nil
	}
	var scratch []byte
	own, err := structVersion(s, p, &scratch)
	if err != nil {
		return err
	}
	theirs, err := structVersion(s, stored, &scratch)
	if err != nil {
		return err
	}
	return compareVersions(s, own, theirs, stored != nil)
}

// AdvanceVersion raises the version of the struct at p by one, if its type has one.
// It is for a struct that the writer does not get. The result undoes it, and may be nil.
func AdvanceVersion(s *entity.Schema, p mem.Pointer) (undo func(), _ error) {
	if s.Model.Version == nil {
		return nil, nil
	}
	own, err := structVersion(s, p, new([]byte))
	if err != nil {
		return nil, err
	}
	next, err := own.next(s)
	if err != nil {
		return nil, err
	}
	return setField(s.Model.Version, p, next)
}

// setVersion sets the version of the struct at p. That is undone even if the commit
// may have happened, so that a repeated write cannot pass for a new one.
func (tx *Tx) setVersion(s *entity.Schema, p mem.Pointer, version []byte) error {
	undo, err := setField(s.Model.Version, p, version)
	if undo != nil {
		tx.Remember(p, Edit{Undo: undo})
	}
	return err
}

// withVersion returns a document with a version, or as it is for nil.
func withVersion(s *entity.Schema, document, version []byte) ([]byte, error) {
	if version == nil {
		return document, nil
	}
	return s.VersionField.Edit(nil, document, func([]byte) ([]byte, error) { return version, nil })
}
