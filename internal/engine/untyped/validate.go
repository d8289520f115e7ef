package untyped

import (
	"bytes"
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/gotype/plan"
	"github.com/kvmap/kvmap/internal/gotype/schema"
	"github.com/kvmap/kvmap/internal/mem"
)

// callValidate passes a document through the Validate method of the Go type that the
// program last registered, if there is one. It returns the document with what that has tidied.
func (e *Entity) callValidate(ctx context.Context, tx *core.Tx, d Document) ([]byte, error) {
	s, err := e.validatingSchema(ctx)
	if err != nil || s == nil {
		return d.Value, err
	}
	given := entity.Record{Record: record.Record{Codec: record.Msgpack, Payload: d.Value}, Document: d.Value}
	p := mem.New(s.Model.Go)
	if err := s.Converter.Decode(new(plan.Decoder), new([]byte), p, given.Record, given.Document); err != nil {
		return nil, err
	}
	if err := tx.Validate(ctx, s.Model, p); err != nil {
		return nil, err
	}
	key, err := s.AppendKeyOf(nil, new([]byte), p)
	if err != nil {
		return nil, err
	}
	if !bytes.Equal(key, d.Key) {
		return nil, errs.New(errs.ErrInvalid, "Validate changed the key: give it as Validate would have it")
	}
	var tidied entity.Record
	tidied.Record, tidied.Document, err = s.Converter.Encode(new([]byte), p, true)
	if err != nil || !s.HasUnknownFields {
		return tidied.Document, err
	}
	return s.KeepUnknownFields(tidied, given)
}

// validatingSchema returns the schema of the Go type that callValidate uses, or nil.
func (e *Entity) validatingSchema(ctx context.Context) (*entity.Schema, error) {
	h, err := e.db.Schemas.Entity(ctx, e.Name)
	if err != nil {
		return nil, err
	}
	s, err := h.Schema()
	if err != nil || s.Model == nil || s.Model.Validation == schema.NoValidate {
		return nil, err
	}
	return s, nil
}

// invalidError is why Validate has refused one of a load's documents.
type invalidError struct{ error }

func (e invalidError) Unwrap() error { return e.error }

// validated returns the documents as Validate has tidied them, or marked with its error.
func (l *loadTx) validated(ctx context.Context, documents []Incoming) ([]Incoming, error) {
	if s, err := l.entity.validatingSchema(ctx); err != nil || s == nil {
		return documents, err
	}
	documents = slices.Clone(documents)
	for i, d := range documents {
		tidied, err := l.entity.callValidate(ctx, l.tx, d.Document)
		if err != nil {
			documents[i].invalid = invalidError{err}
			continue
		}
		documents[i].Value = tidied
	}
	return documents, nil
}
