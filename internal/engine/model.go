package engine

import (
	"reflect"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/gotype/plan"
	"github.com/kvmap/kvmap/internal/gotype/schema"
)

// UseConversions gives the DB the application's conversions, before its first use.
func (db *DB) UseConversions(conversions plan.Conversions) { db.conversions = conversions }

// Conversions returns the application's conversions.
func (db *DB) Conversions() plan.Conversions { return db.conversions }

// Source returns what the model of a type is built from. The entities that kvmap itself
// keeps get no conversions, so that every program can read them.
func (db *DB) Source(t reflect.Type, tags map[string]string) schema.Source {
	if own := tags["_"]; own == "entity="+entity.History || own == "entity="+entity.Locks {
		return schema.Source{Go: t, Tags: tags}
	}
	return schema.Source{Go: t, Tags: tags, Conversions: db.conversions}
}
