// Package autokey gives out the keys of entities whose key is tagged auto.
//
// A string or a 16-byte array gets a UUID. An integer comes from the entity's counter
// in the store, which is the highest key that anyone may have been given.
package autokey

import (
	"github.com/google/uuid"
	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/format/tuple"
)

// Counts reports whether an entity's keys come from a counter.
func Counts(l *entity.Layout) bool { return l.Auto && l.KeyField.Type.Kind.Integer() }

// Append appends a new key in msgpack: the number if the key is an integer, and
// otherwise a random UUID.
func Append(dst []byte, l *entity.Layout, number uint64) ([]byte, error) {
	kind := l.KeyField.Type.Kind
	if kind.Integer() {
		return msgp.AppendUint64(dst, number), nil
	}
	id, err := uuid.NewV7()
	if err != nil {
		return nil, err
	}
	return appendUUID(dst, kind, id), nil
}

func appendUUID(dst []byte, kind shape.Kind, id uuid.UUID) []byte {
	if kind == shape.String {
		return msgp.AppendString(dst, id.String())
	}
	return msgp.AppendBytes(dst, id[:])
}

// Number returns the value of an encoded integer key, or 0 if it is negative.
func Number(key []byte) uint64 {
	element, _, _ := tuple.Next(key)
	return element.Uint
}

// lastCounted returns the highest explicit key that raises the counter. The top
// 1/1024 of the key's range is left out, so that no one record, such as a sentinel
// under the greatest key, can use up the auto keys.
func lastCounted(l *entity.Layout) uint64 {
	_, greatest := l.KeyField.Type.Kind.Range()
	return greatest - greatest/1024 - 1
}

// Counted returns what a record's encoded key raises the counter to, or 0.
func Counted(l *entity.Layout, key []byte) uint64 {
	if !Counts(l) {
		return 0
	}
	number := Number(key)
	if number > lastCounted(l) {
		return 0
	}
	return number
}

// CounterAfter returns what a counter becomes with an encoded integer key, which may
// be the one that it has just given out.
func CounterAfter(l *entity.Layout, counter uint64, key []byte) uint64 {
	number := Number(key)
	if number > lastCounted(l) && number != counter+1 {
		return counter
	}
	return max(counter, number)
}

// ErrExhausted returns the error for an entity whose key type has no unused value left.
func ErrExhausted(s *entity.Schema) error {
	return errs.InField(s.GoName(s.Key), errs.New(errs.ErrTooLarge, "no %s key is left: widen the field", s.KeyField.Type))
}
