package entity

import (
	"bytes"
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/internal/mem"
)

// ZeroKey is the encoded key for the zero value of a key's type.
type ZeroKey []byte

var emptyBytesKey = tuple.AppendBytes(nil, nil)

// Is reports whether an encoded key is nil, zero or empty, and so names no record.
func (z ZeroKey) Is(key []byte) bool {
	if bytes.Equal(key, z) || bytes.Equal(key, emptyBytesKey) {
		return true
	}
	// A nil struct is a nil for each of its fields.
	return tuple.IsNil(key) && !slices.ContainsFunc(key, func(b byte) bool { return b != key[0] })
}

// AppendTarget appends the encoded key for a msgpack value of type t. It appends
// nothing for a value that names no record.
func AppendTarget(dst []byte, t *shape.Type, zero ZeroKey, value []byte) ([]byte, error) {
	extended, err := doc.AppendTuple(dst, t, value)
	if err != nil || zero.Is(extended[len(dst):]) {
		return dst, err
	}
	return extended, nil
}

// AppendKey appends the encoded form of the key at p, which has the model's key
// type. It reuses *scratch.
func (s *Schema) AppendKey(dst []byte, scratch *[]byte, p mem.Pointer) (_ []byte, err error) {
	*scratch, err = s.Model.KeyPlan.Append((*scratch)[:0], p)
	if err != nil {
		return nil, s.FailInKey(nil, err)
	}
	return doc.AppendTuple(dst, s.KeyField.Type, *scratch)
}

// AppendKeyOf is AppendKey for the key of the struct at p.
func (s *Schema) AppendKeyOf(dst []byte, scratch *[]byte, p mem.Pointer) (_ []byte, err error) {
	*scratch, err = s.Model.Key.Append((*scratch)[:0], p)
	if err != nil {
		return nil, s.FailInKey(nil, err)
	}
	return doc.AppendTuple(dst, s.KeyField.Type, *scratch)
}

// HasKey reports whether the struct at p has an encoded key. It reuses *scratch.
func (s *Schema) HasKey(p mem.Pointer, key []byte, scratch *[]byte) bool {
	own, err := s.AppendKeyOf(nil, scratch, p)
	return err == nil && bytes.Equal(own, key)
}

// FailInKey places an error in the key field of the record with an encoded key,
// which may be nil.
func (s *Schema) FailInKey(key []byte, err error) error {
	err = errs.InField(s.GoName(s.Key), err)
	if key == nil {
		return errs.InRecord(s.Name, nil, err)
	}
	return s.Fail(key, err)
}
