package entity

import (
	"fmt"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/mem"
)

// Version is the value of a version field, of any integer type.
type Version struct {
	bits     uint64
	negative bool
}

// readVersion reads msgpack. Nil, for a record or a field that is absent, is 0.
func readVersion(value []byte) Version {
	signed, _, err := msgp.ReadInt64Bytes(value)
	if err == nil {
		return Version{bits: uint64(signed), negative: signed < 0}
	}
	unsigned, _, _ := msgp.ReadUint64Bytes(value)
	return Version{bits: unsigned}
}

// LaterThan reports whether v is the greater.
func (v Version) LaterThan(other Version) bool {
	if v.negative != other.negative {
		return other.negative
	}
	return v.bits > other.bits
}

// Next returns the version that follows, in msgpack, or ErrTooLarge.
func (v Version) Next(s *Schema) ([]byte, error) {
	if v.negative {
		return msgp.AppendInt64(nil, int64(v.bits)+1), nil
	}
	if _, greatest := s.VersionField.Type.Kind.Range(); v.bits >= greatest {
		err := errs.New(errs.ErrTooLarge, "the version has reached the most that %s holds: widen the field", s.VersionField.Type)
		return nil, errs.InField(s.GoName(s.Version), err)
	}
	return msgp.AppendUint64(nil, v.bits+1), nil
}

// DocumentVersion returns 0 for a nil document.
func (s *Schema) DocumentVersion(document []byte) (Version, error) {
	if document == nil {
		return Version{}, nil
	}
	value, err := s.VersionField.Value(document)
	return readVersion(value), err
}

// StructVersion returns 0 for a nil struct. It reuses *scratch.
func (s *Schema) StructVersion(p mem.Pointer, scratch *[]byte) (_ Version, err error) {
	if p == nil {
		return Version{}, nil
	}
	*scratch, err = s.Model.Version.Append((*scratch)[:0], p)
	return readVersion(*scratch), err
}

// RequireVersion returns ErrConflict unless a write's version is the stored one.
func (s *Schema) RequireVersion(own, stored Version, exists bool) error {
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
func (s *Schema) CompareVersions(p, stored mem.Pointer) error {
	if s.Model.Version == nil {
		return nil
	}
	var scratch []byte
	own, err := s.StructVersion(p, &scratch)
	if err != nil {
		return err
	}
	theirs, err := s.StructVersion(stored, &scratch)
	if err != nil {
		return err
	}
	return s.RequireVersion(own, theirs, stored != nil)
}
