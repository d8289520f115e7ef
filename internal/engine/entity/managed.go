package entity

import (
	"bytes"
	"time"

	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/gotype/schema"
	"github.com/kvmap/kvmap/internal/mem"
)

// Managed is a field that the writer sets: the version, or one of the times.
type Managed struct {
	Path *doc.Path
	// Field is nil if the value that is written is no struct, or cannot be given the field.
	Field *schema.Field
	// Value is in msgpack.
	Value []byte
}

// WithManaged returns a document with the values of those fields that no struct has got.
func WithManaged(document []byte, fields []Managed) (_ []byte, err error) {
	for _, f := range fields {
		if f.Field != nil {
			continue
		}
		document, err = f.Path.Edit(nil, document, func([]byte) ([]byte, error) { return f.Value, nil })
		if err != nil {
			return nil, err
		}
	}
	return document, nil
}

// ReadManaged takes the values of the fields that a struct has from its document.
func ReadManaged(fields []Managed, document []byte) (err error) {
	for i, f := range fields {
		if f.Field == nil {
			continue
		}
		if fields[i].Value, err = valueAt(f.Path, document); err != nil {
			return err
		}
	}
	return nil
}

// HasTimes reports whether a field is tagged created or updated.
func (l *Layout) HasTimes() bool { return l.CreatedField != nil || l.UpdatedField != nil }

// Times is what decides the created and updated times of one write.
type Times struct {
	// Now is the time of the transaction, in msgpack.
	Now []byte
	// Old is the document that is replaced, or nil.
	Old []byte
	// Given is nil, or a document whose times are kept unless they are zero.
	Given []byte
	// Struct says that the value is a struct of the model's type.
	Struct bool
}

// AppendTimes appends the fields tagged created and updated, with their values for a write.
func (s *Schema) AppendTimes(fields []Managed, t Times) ([]Managed, error) {
	created := Managed{Path: s.CreatedField, Value: t.Now}
	updated := Managed{Path: s.UpdatedField, Value: t.Now}
	if t.Struct {
		created.Field = s.created
		updated.Field = s.updated
	}
	if created.Path != nil && t.Old != nil {
		var err error
		if created.Value, err = valueAt(created.Path, t.Old); err != nil {
			return nil, err
		}
	}
	for _, f := range [...]Managed{created, updated} {
		if f.Path == nil {
			continue
		}
		if err := f.keepTimeOf(t.Given); err != nil {
			return nil, err
		}
		fields = append(fields, f)
	}
	return fields, nil
}

// keepTimeOf takes the field's value from a document, if there is one and its time is not zero.
func (f *Managed) keepTimeOf(document []byte) error {
	if document == nil {
		return nil
	}
	value, err := valueAt(f.Path, document)
	if err != nil || bytes.Equal(value, doc.Nil) {
		return err
	}
	given, _, err := doc.ReadTime(value)
	if err == nil && !given.IsZero() {
		f.Value = value
	}
	return err
}

// valueAt returns the one value of a path in a document, and nothing after it.
func valueAt(path *doc.Path, document []byte) ([]byte, error) {
	value, err := path.Value(document)
	if err != nil {
		return nil, err
	}
	value, _, err = doc.Split(value)
	return value, err
}

// Now returns the present time, as the created and updated fields get it.
func Now() []byte { return doc.AppendTime(nil, time.Now().UTC()) }

// TimesOf returns the tagged times of the struct at p, as fields of another schema's model.
func (s *Schema) TimesOf(p mem.Pointer, other *Schema) (fields []Managed, _ error) {
	pairs := [...][2]*schema.Field{{s.created, other.created}, {s.updated, other.updated}}
	for _, pair := range pairs {
		if pair[0] == nil || pair[1] == nil {
			continue
		}
		value, err := pair[0].Append(nil, p)
		if err != nil {
			return nil, err
		}
		fields = append(fields, Managed{Field: pair[1], Value: value})
	}
	return fields, nil
}
