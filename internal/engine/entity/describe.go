package entity

import (
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/internal/gotype/plan"
	"github.com/kvmap/kvmap/internal/mem"
)

// Fail places an error in the record with an encoded key. It returns nil for nil.
func (s *Schema) Fail(key []byte, err error) error {
	if err == nil {
		return nil
	}
	return s.Redact(errs.InRecord(s.Name, s.KeyValue(key), err))
}

// Describe names a record in a message.
func (s *Schema) Describe(key []byte) string {
	return s.Name + " " + errs.Brief(s.KeyValue(key))
}

// GoName returns what the program calls some stored fields, joined by plus signs.
func (s *Schema) GoName(fields ...string) string {
	if s.Model == nil {
		return strings.Join(fields, "+")
	}
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = s.Model.Entity.Type.GoPath(strings.Split(field, "."))
	}
	return strings.Join(names, "+")
}

// KeyValue returns an encoded key for an error: as the model's key type or, failing
// that, as [PlainKey] does.
func (s *Schema) KeyValue(key []byte) any {
	if s.Model == nil {
		return PlainKey(key)
	}
	value, _, err := doc.FromTuple(nil, s.KeyField.Type, key)
	if err != nil {
		return PlainKey(key)
	}
	keyType := s.Model.KeyPlan.Shape.Go
	p := mem.New(keyType)
	if err := new(plan.Decoder).Decode(s.Model.KeyPlan, p, value); err != nil {
		return PlainKey(key)
	}
	return mem.Value(keyType, p).Interface()
}

// PlainKey returns an encoded key for an error, without its Go type: its one element,
// or a list of them, or its bytes if it is damaged.
func PlainKey(key []byte) any {
	var parts []any
	for rest := key; len(rest) > 0; {
		element, after, err := tuple.Next(rest)
		if err != nil {
			return slices.Clone(key)
		}
		parts = append(parts, element.Value())
		rest = after
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return parts
}
