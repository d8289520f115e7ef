package untyped

import (
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/format/record"
)

func isPlugin(codec string) bool { return !record.BuiltIn(codec) }

// UsesPlugin reports whether some of the records may be in a plugin codec.
func (e *Entity) UsesPlugin() bool { return slices.ContainsFunc(e.Codecs, isPlugin) }

// withPlugins returns a schema that also reads the records of plugin codecs, which become
// documents by way of a Go type. That takes a program that has registered one with every
// stored field. Otherwise it returns s, with which such a record is an error.
func withPlugins(ctx context.Context, db *core.DB, s *entity.Schema) *entity.Schema {
	if !slices.ContainsFunc(s.Codecs, isPlugin) {
		return s
	}
	h, err := db.Schemas.Entity(ctx, s.Name)
	if err != nil {
		return s
	}
	typed, err := h.Schema()
	if err != nil || typed.Model == nil || typed.HasUnknownFields || typed.Layout != s.Layout {
		return s
	}
	reading := *s
	reading.Converter = typed.Converter
	reading.RunsUserCode = true
	return &reading
}
