package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/stores/internal/sqlstore"
)

// maxNewTables is half of maxTables, since creating a table takes twice the locks of using it.
const maxNewTables = maxTables / 2

// createTables creates the tables that a commit's puts and appends need. It looks first, so that a user
// without the right to create tables can write to those that exist.
func (e *engine) createTables(ctx context.Context, parts []*spaceBatch) error {
	missing, hasSchema, err := e.findMissingTables(ctx, parts)
	if err != nil {
		return err
	}
	for spaces := range slices.Chunk(missing, maxNewTables) {
		// Without the lock, two processes could each find a name free, and create it.
		err := e.send(ctx, func(r *request) {
			r.unprepared = true
			r.queueTransaction(lockSet{e.lockID("", nil): true}, func() {
				if !hasSchema {
					r.defineSchema()
				}
				for _, space := range spaces {
					r.defineTable(space)
				}
			})
		})
		if err != nil {
			return fmt.Errorf("create tables in the schema %s: %w", e.schema, err)
		}
		for _, space := range spaces {
			e.rememberTable(space)
		}
	}
	return nil
}

// findMissingTables returns the spaces that need a table and have none, and if there are any, whether
// the schema exists. It sends nothing when all the tables are in the cache.
func (e *engine) findMissingTables(ctx context.Context, parts []*spaceBatch) (missing []string, hasSchema bool, err error) {
	err = e.send(ctx, func(r *request) {
		for _, p := range parts {
			if p.needsTable() && !slices.Contains(r.missing, p.space) {
				r.table(p.space) // adds to r.missing
			}
		}
		missing = r.missing
		if len(missing) > 0 {
			r.confirmMissingTables()
			r.queueRow("SELECT EXISTS ("+schemaIDSQL+")", []any{e.schema}, &hasSchema)
		}
	})
	return missing, hasSchema, err
}

// defineSchema queues the creation of the store's schema, unless that exists by then.
func (r *request) defineSchema() {
	r.queueExec("DO " + quoteLiteral(fmt.Sprintf(`BEGIN
		IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = %s) THEN
			CREATE SCHEMA %s;
			%s
		END IF; END`,
		quoteLiteral(r.schema), sqlstore.Quote(r.schema), r.shareSchema())))
}

// defineTable queues the creation of a space's table. It names the indexes itself, since a default
// name such as users_pkey could be that of another space. It tests for the table first, because
// even CREATE INDEX IF NOT EXISTS waits for the table's writers.
func (r *request) defineTable(space string) {
	t := r.newTable(space)
	name := tableName(space)
	r.queueExec("DO " + quoteLiteral(fmt.Sprintf(`BEGIN
		IF NOT EXISTS (SELECT FROM pg_tables WHERE schemaname = %s AND tablename = %s) THEN
			CREATE TABLE %[3]s (key bytea CONSTRAINT %s PRIMARY KEY, value bytea NOT NULL, expires bigint NOT NULL);
			CREATE INDEX %s ON %[3]s (expires) WHERE expires <> 0;
			COMMENT ON TABLE %[3]s IS %[6]s;
			%[7]s
		END IF; END`,
		quoteLiteral(r.schema), quoteLiteral(name), t.name,
		sqlstore.Quote(primaryKeyName(name)), sqlstore.Quote(name+" expiry"), quoteLiteral(space), r.shareTable(t))))
}

var literalEscaper = strings.NewReplacer(`\`, `\\`, `'`, `''`)

// quoteLiteral quotes text for the statements that take no parameters. It does not
// depend on standard_conforming_strings.
func quoteLiteral(text string) string { return "E'" + literalEscaper.Replace(text) + "'" }
