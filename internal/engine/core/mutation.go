package core

import (
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/hooks"
	"github.com/kvmap/kvmap/internal/mem"
)

// Mutation is one change to one record.
type Mutation struct {
	Entity *Handle
	// Key is encoded, and must stay valid until the transaction ends. [Writer.AssignKeys]
	// sets it from the value.
	Key []byte
	// Value is the record's new content. The zero Value deletes the record.
	Value   Value
	Expect  Expectation
	Version VersionRule

	// Schema is what the writer writes the record with. The writer sets it.
	Schema *entity.Schema
	// Unchanged is set by the writer if it has left the key alone: under NoOtherRecord, or
	// in a delete of a record outside its scope.
	Unchanged bool
	// Stored is set by the writer, for a value that is no struct, to the document as stored.
	Stored []byte

	// hooks is nil if the mutation calls none. The writer sets it with Schema.
	hooks *hooks.List
}

// verbatim reports whether the mutation moves a record that exists elsewhere, for a
// migration or a load. It then keeps its times, and calls no hooks without Writer.AlwaysHooks.
func (m *Mutation) verbatim() bool {
	return m.Version == KeepVersion || m.Version == KeepVersionIfLater
}

// scoped reports whether the mutation is limited to the records of its handle's scope. A put
// whose old or new record is outside is ErrConstraint, and a delete of one does nothing.
func (m *Mutation) scoped() bool { return m.Entity.scope.Limits(m.Schema.Name) }

// requireWithin returns outside unless the mutation's scope, if any, has a document.
func (m *Mutation) requireWithin(document []byte, outside error) error {
	inside, err := m.Entity.scope.Contains(m.Schema, document)
	if err != nil || inside {
		return err
	}
	return outside
}

// Expectation is what a mutation demands of the record under its key.
type Expectation uint8

const (
	// AnyRecord demands nothing. A damaged record is replaced only if the write needs
	// nothing from it: neither its version, nor fields that the Go type lacks.
	AnyRecord Expectation = iota
	// EvenDamaged is AnyRecord, and replaces a damaged record whatever is lost with it.
	EvenDamaged
	// NoRecord demands that the key is free.
	NoRecord
	// NoOtherRecord is NoRecord for a struct, unless the stored record is the same.
	NoOtherRecord
	// UnusedKey is NoRecord for a key that AssignKeys has generated. If that is taken,
	// [Tx.Write] tries again with another.
	UnusedKey
)

// MustBeNew reports whether the mutation fails if its key has any record.
func (m *Mutation) MustBeNew() bool { return m.Expect == NoRecord || m.Expect == UnusedKey }

// Value is the new content of a record, in whichever form its writer has it.
type Value struct {
	form     form
	pointer  mem.Pointer
	document []byte
	record   *entity.Record
}

type form uint8

const (
	noValue form = iota
	structForm
	documentForm
	editedForm
	encodedForm
)

// Struct returns the value for a struct of the entity's Go type. The writer sets its
// auto key and its version, and keeps the stored fields that the type lacks.
func Struct(p mem.Pointer) Value { return Value{form: structForm, pointer: p} }

// Document returns the value for a whole document, to be stored in the newest codec.
func Document(document []byte) Value { return Value{form: documentForm, document: document} }

// Edited returns the value for a changed copy of the stored record's document. It stays
// in that record's codec.
func Edited(document []byte) Value { return Value{form: editedForm, document: document} }

// Encoded returns the value for a record that is encoded already.
func Encoded(r *entity.Record) Value {
	return Value{form: encodedForm, document: r.Document, record: r}
}

// Document returns the document of a value that is no struct.
func (v *Value) Document() []byte { return v.document }

// AppendKey appends the value's encoded key. It reuses *scratch.
func (v *Value) AppendKey(dst []byte, scratch *[]byte, s *entity.Schema) ([]byte, error) {
	if v.form == structForm {
		return s.AppendKeyOf(dst, scratch, v.pointer)
	}
	return s.KeyField.AppendTuple(dst, v.document)
}

// NeedsAutoKey reports whether a value with this encoded key is to get a generated one.
// A program whose type lacks the tag does not expect its keys to be set.
func (v *Value) NeedsAutoKey(s *entity.Schema, key []byte) bool {
	return s.Auto && s.ZeroKey.Is(key) && (v.form != structForm || s.Model.Entity.Auto)
}

// SetKey gives the value a key from package autokey. [Writer.AssignKeys] does that inside
// a transaction. An import and a migration do it beforehand, since their keys must be the
// same in every run. The result undoes the change to a struct, and may be nil.
func (v *Value) SetKey(s *entity.Schema, key []byte) (undo func(), err error) {
	if v.form == structForm {
		return setField(s.Model.Key, v.pointer, key)
	}
	v.document, err = s.KeyField.Edit(nil, v.document, func([]byte) ([]byte, error) { return key, nil })
	return nil, err
}
