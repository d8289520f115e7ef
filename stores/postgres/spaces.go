package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/kvmap/kvmap/stores/internal/sqlstore"
)

// maxNewTables is half of maxTables, since creating a table takes twice the locks of using it.
const maxNewTables = maxTables / 2

// createTables makes the tables that a commit's puts need. It looks first, so that
// a user without the right to create them can write to those that exist.
func (e *engine) createTables(ctx context.Context, parts []*part) error {
	var missing []string
	hasSchema := false
	err := e.send(ctx, func(r *request) {
		for _, p := range parts {
			if len(p.keys) > 0 {
				r.table(p.space)
			}
		}
		missing = r.missing
		if len(missing) > 0 {
			r.probe()
			r.row("SELECT EXISTS ("+schemaID+")", []any{e.schema}, &hasSchema)
		}
	})
	if err != nil || len(missing) == 0 {
		return err
	}
	for part := range slices.Chunk(missing, maxNewTables) {
		// Without the lock, two processes could each find a name free, and create it.
		err := e.send(ctx, func(r *request) {
			r.unprepared = true
			r.transact(lockSet{e.lockID("", nil): true}, func() {
				if !hasSchema {
					r.defineSchema()
				}
				for _, space := range part {
					r.defineTable(space)
				}
			})
		})
		if err != nil {
			return fmt.Errorf("create tables in the schema %s: %w", e.schema, err)
		}
		for _, space := range part {
			e.learn(space)
		}
	}
	return nil
}

func (r *request) defineSchema() {
	r.exec("DO " + literal(fmt.Sprintf(`BEGIN
		IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = %s) THEN
			CREATE SCHEMA %s;
			%s
		END IF; END`,
		literal(r.schema), sqlstore.Quote(r.schema), r.shareSchema())))
}

// defineTable names the indexes itself, since users_pkey could be a space too. It
// leaves alone a table that is there: even an index that exists waits for writers.
func (r *request) defineTable(space string) {
	t := r.newTable(space)
	name := tableName(space)
	r.exec("DO " + literal(fmt.Sprintf(`BEGIN
		IF NOT EXISTS (SELECT FROM pg_tables WHERE schemaname = %s AND tablename = %s) THEN
			CREATE TABLE %[3]s (key bytea CONSTRAINT %s PRIMARY KEY, value bytea NOT NULL, expires bigint NOT NULL);
			CREATE INDEX %s ON %[3]s (expires) WHERE expires <> 0;
			COMMENT ON TABLE %[3]s IS %[6]s;
			%[7]s
		END IF; END`,
		literal(r.schema), literal(name), t.name, sqlstore.Quote(name+" key"), sqlstore.Quote(name+" expiry"), literal(space),
		r.shareTable(t))))
}

var literalEscaper = strings.NewReplacer(`\`, `\\`, `'`, `''`)

// literal quotes text for the statements that take no parameters. It does not
// depend on standard_conforming_strings.
func literal(text string) string { return "E'" + literalEscaper.Replace(text) + "'" }

func (e *engine) DropSpace(ctx context.Context, space string) error {
	// The transaction's own check of the server could not hold back a DROP.
	if err := e.checkServer(ctx); err != nil {
		return err
	}
	defer e.tables.Delete(space)
	return e.send(ctx, func(r *request) {
		r.unprepared = true
		r.transact(lockSet{e.lockID(space, nil): true}, func() { r.exec("DROP TABLE IF EXISTS " + e.newTable(space).name) })
	})
}

// Spaces leaves out empty tables, which a commit that fails its checks can leave behind.
func (e *engine) Spaces(ctx context.Context) (spaces []string, err error) {
	listed, err := e.listTables(ctx)
	if err != nil {
		return nil, err
	}
	for part := range slices.Chunk(listed, maxTables) {
		filled, err := e.withRows(ctx, part)
		if err != nil {
			return nil, err
		}
		spaces = append(spaces, filled...)
	}
	return spaces, nil
}

// withRows returns those of the spaces whose tables have a row.
func (e *engine) withRows(ctx context.Context, spaces []string) (filled []string, err error) {
	err = e.send(ctx, func(r *request) {
		r.unprepared = true
		filled = nil
		for _, space := range spaces {
			if t := r.table(space); t != nil {
				r.rows("SELECT FROM "+t.name+" LIMIT 1", nil, nil, func() error {
					filled = append(filled, space)
					return nil
				})
			}
		}
		r.probe()
	})
	return filled, err
}

// listTables returns the spaces that have a table, in order.
func (e *engine) listTables(ctx context.Context) (spaces []string, err error) {
	err = e.send(ctx, func(r *request) {
		spaces = nil
		var name, comment string
		r.rows(`SELECT relname::text, coalesce(obj_description(oid, 'pg_class'), '') FROM pg_class
			WHERE relkind = 'r' AND relnamespace = (`+schemaID+`)`, []any{e.schema}, []any{&name, &comment}, func() error {
			if tableName(comment) == name {
				name = comment
			}
			if sqlstore.ValidSpace(name) {
				spaces = append(spaces, name)
				e.learn(name)
			}
			return nil
		})
	})
	slices.Sort(spaces)
	return spaces, err
}

// Sweep skips rows that a commit holds. It takes no advisory lock, so it spares
// rows for a second, in case a commit that read the clock earlier is checking them.
func (e *engine) Sweep(ctx context.Context, space string, limit int) (deleted int, err error) {
	err = e.send(ctx, func(r *request) {
		if t := r.table(space); t != nil {
			r.unprepared = true // or the sweep of many tables would evict the statements in use
			r.planByIndex()
			r.exec(`DELETE FROM `+t.name+` WHERE key = ANY (ARRAY (SELECT key FROM `+t.name+` AS t
				WHERE expires <> 0 AND expires <= (SELECT `+serverTime+` - 1000) LIMIT $1::bigint FOR UPDATE SKIP LOCKED))`, limit)
			r.then(func(tag pgconn.CommandTag) { deleted = int(tag.RowsAffected()) })
		}
	})
	return deleted, err
}
