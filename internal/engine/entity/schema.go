package entity

import (
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/payload"
	"github.com/kvmap/kvmap/internal/gotype/schema"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/internal/txn"
)

// Schema is a layout together with one Go type, or with none.
type Schema struct {
	*Layout
	// Space is where the records are: the entity's name, except in a migration.
	Space string
	// Model is nil where there is no Go type.
	Model     *schema.Model
	Converter *payload.Converter
	// Queries plans conditions that use the model's field names, and StoredQueries
	// those that use the stored ones.
	Queries       *query.Table
	StoredQueries *query.Table
	// HasUnknownFields says that records may have fields which the model lacks.
	HasUnknownFields bool
	// RunsUserCode says that decoding a record can call the application's methods.
	RunsUserCode bool

	// indexesUnknownFields says that an index has a field which the model lacks.
	indexesUnknownFields bool
	// created and updated are the model's fields that the catalog tags so, or nil.
	created, updated *schema.Field
}

// Bind returns the schema of a layout and a model, which may be nil, in a store
// that is ordered or not. It returns ErrSchema if the layout lacks what the model
// declares.
func Bind(l *Layout, model *schema.Model, ordered bool) (*Schema, error) {
	if l.Type == nil {
		return nil, errNoEntity(l.Name, model != nil)
	}
	s := Unchecked(l, model)
	s.StoredQueries = l.newTable(l.Type, ordered)
	if model == nil {
		s.Queries = s.StoredQueries
		return s, nil
	}
	merged, err := catalog.Merge(l.Entity, model.Entity)
	if err != nil {
		return nil, err
	}
	if merged.Changed {
		err := errs.New(errs.ErrSchema, "the store no longer has all that %s declares: register it again", model.Go)
		return nil, errs.InRecord(l.Name, nil, err)
	}
	s.Queries = l.newTable(model.Entity.Type, ordered)
	s.HasUnknownFields = merged.Partial
	s.created = model.TimeField(l.Created)
	s.updated = model.TimeField(l.Updated)
	s.indexesUnknownFields = slices.ContainsFunc(l.Indexes, func(x catalog.Index) bool { return s.LacksAny(x.ReadFields()) })
	usesPlugin := slices.ContainsFunc(l.Codecs, func(codec string) bool { return !record.BuiltIn(codec) })
	s.RunsUserCode = model.Plan == nil || model.Plan.RunsUserCode() || usesPlugin
	return s, nil
}

func (l *Layout) newTable(declared *shape.Type, ordered bool) *query.Table {
	t := query.NewTable(l.Entity, declared, l.KeyField, l.Indexers, ordered)
	t.Cipher = l.Cipher
	return t
}

// Unchecked returns a schema that can convert records, but not plan queries. The
// caller answers for the model, which may be nil, suiting the layout.
func Unchecked(l *Layout, model *schema.Model) *Schema {
	return &Schema{Layout: l, Space: l.Name, Model: model, Converter: payload.New(l.Type, model)}
}

func errNoEntity(name string, registered bool) error {
	text := "the store has no such entity"
	if registered {
		text += " any more: a migration has dropped it, or the store has lost its data, in which case register it again"
	}
	return errs.InRecord(name, nil, errs.New(errs.ErrSchema, "%s", text))
}

// LacksAny reports whether there is a model, and it lacks one of some stored fields.
func (s *Schema) LacksAny(fields []string) bool {
	return s.Model != nil && slices.ContainsFunc(fields, func(field string) bool { return !s.Model.Entity.Has(field) })
}

// ForDecoding returns a reader in whose visits the entity's records may be decoded.
// The application's code must not run while a store is in the middle of a read.
func (s *Schema) ForDecoding(r txn.Reader) txn.Reader {
	if s.RunsUserCode {
		return txn.Detached(r)
	}
	return r
}

// CheckIndexable returns ErrSchema if a record's document may lack indexed values.
// That happens to a plugin's record, which becomes a document by way of the model.
func (s *Schema) CheckIndexable(rec record.Record) error {
	if !s.indexesUnknownFields || record.BuiltIn(rec.Codec) {
		return nil
	}
	return s.Converter.CheckLossless(rec)
}
