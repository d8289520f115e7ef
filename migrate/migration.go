package migrate

import (
	"context"

	"github.com/kvmap/kvmap/internal/engine/migration"
	"github.com/kvmap/kvmap/mapper"
)

// Migration is what a step works with, from one goroutine, until it returns.
//
// Its methods take stored names: a field's is its Go name unless it has a name
// tag. Dots lead into structs, through pointers, lists and maps. A name that the
// store lacks is ErrInvalid, unless the store is new: it had no records when the
// steps began. Then the helper finds nothing to change, and [Progress] reports "absent".
//
// Once a helper has failed, the later ones do nothing, and the step fails.
type Migration struct {
	db       *mapper.DB
	migrator *migration.Migrator
}

// DB returns the DB under migration, which in a dry run is the copy.
func (m *Migration) DB() *mapper.DB { return m.db }

// IfPresent returns m for helpers that skip an entity, field or index which the
// store lacks, as a store does that never ran the release which added it.
func (m *Migration) IfPresent() *Migration {
	return &Migration{db: m.db, migrator: m.migrator.IfPresent()}
}

// Once runs fn as [mapper.DB.Update] does, and records that in the same
// transaction, so that a step which is run again does not repeat it. Use it for
// a step's own reads and writes, and register their types inside it. The name
// tells it from the step's other calls of Once.
func (m *Migration) Once(ctx context.Context, name string, fn func(ctx context.Context) error) error {
	return m.migrator.Once(ctx, name, fn)
}

// RenameField changes the last name of a field's path: "Home.Zip", "Postcode".
// Indexes, references and other tags follow it.
func (m *Migration) RenameField(ctx context.Context, entity, field, name string) error {
	return m.migrator.RenameField(ctx, entity, field, name)
}

// DropField removes a field from every record, with its tags and the indexes
// that include it.
func (m *Migration) DropField(ctx context.Context, entity, field string) error {
	return m.migrator.DropField(ctx, entity, field)
}

// DropIndex removes the index, unique or not, on fields such as "City" or
// "City+Age". It rewrites no record. Register then refuses a type that declares
// that index, until [Redeclare] brings it back.
func (m *Migration) DropIndex(ctx context.Context, entity, fields string) error {
	return m.migrator.DropIndex(ctx, entity, fields)
}

// RenameEntity moves an entity to a name that has no records. References to it follow.
func (m *Migration) RenameEntity(ctx context.Context, from, to string) error {
	return m.migrator.RenameEntity(ctx, from, to)
}

// DropEntity removes an entity with its records. If another has an enforced
// reference to it, that is ErrReferenced.
func (m *Migration) DropEntity(ctx context.Context, entity string) error {
	return m.migrator.DropEntity(ctx, entity)
}
