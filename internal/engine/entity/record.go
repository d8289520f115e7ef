package entity

import (
	"bytes"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/gotype/plan"
	"github.com/kvmap/kvmap/internal/mem"
)

// Record is a record together with its document. The zero value is no record.
type Record struct {
	record.Record
	Document []byte
	// Expires is as the store counts it: see [Layout.Expiry].
	Expires int64
}

// Exists reports whether there is a record.
func (r *Record) Exists() bool { return r.Document != nil }

// Encode returns the record for a document, in the entity's newest codec. Its
// Document is as a read will give it, and its Expires is not set.
func (s *Schema) Encode(document []byte) (Record, error) {
	if len(document) > doc.MaxSize {
		return Record{}, doc.ErrTooBig
	}
	payload, err := s.Converter.FromDoc(s.Codec(), document)
	if err != nil {
		return Record{}, err
	}
	encoded := Record{Record: record.Record{Codec: s.Codec(), Payload: payload}, Document: document}
	if s.Message != "" { // protobuf leaves out fields that are zero
		encoded.Document, err = s.Converter.Doc(new([]byte), encoded.Record)
	}
	return encoded, err
}

// Decode returns a new struct of the model's type for a record.
func (s *Schema) Decode(r Record) (mem.Pointer, error) {
	p := mem.New(s.Model.Go)
	if err := s.Converter.Decode(new(plan.Decoder), new([]byte), p, r.Record, r.Document); err != nil {
		return nil, err
	}
	return p, nil
}

// DocumentOf returns the document for the struct at p.
func (s *Schema) DocumentOf(p mem.Pointer) ([]byte, error) {
	_, document, err := s.Converter.Encode(new([]byte), p, true)
	return document, err
}

// Equal reports whether two structs of the model's type have the same document.
func (s *Schema) Equal(p, q mem.Pointer) (bool, error) {
	first, err := s.DocumentOf(p)
	if err != nil {
		return false, err
	}
	second, err := s.DocumentOf(q)
	if err != nil {
		return false, err
	}
	return bytes.Equal(first, second), nil
}

// KeepUnknownFields returns the document of next with the fields of old that the
// model lacks. It returns ErrSchema where a plugin codec would lose them.
func (s *Schema) KeepUnknownFields(next, old Record) ([]byte, error) {
	if !record.BuiltIn(old.Codec) {
		return next.Document, s.Converter.CheckLossless(old.Record)
	}
	if !record.BuiltIn(next.Codec) {
		return nil, errs.New(errs.ErrSchema, "the record may have fields that this program lacks, which the codec %s would lose: "+
			"declare them, or drop them with a migration", next.Codec)
	}
	return doc.KeepUndeclared(nil, s.Type, s.Model.Entity.Type, next.Document, old.Document)
}
