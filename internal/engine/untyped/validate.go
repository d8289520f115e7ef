package untyped

import (
	"bytes"
	"context"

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
	h, err := e.db.Schemas.Entity(ctx, e.Name)
	if err != nil {
		return nil, err
	}
	s, err := h.Schema()
	if err != nil {
		return nil, err
	}
	if s.Model == nil || s.Model.Validation == schema.NoValidate {
		return d.Value, nil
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
