package postgres

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/kvmap/kvmap/stores/internal/sqlstore"
)

func (e *engine) DropSpace(ctx context.Context, space string) error {
	// The transaction checks the server too, but its flag cannot block a DROP.
	if err := e.checkServer(ctx); err != nil {
		return err
	}
	defer e.followers.Wake(space)
	defer e.tables.Delete(space)
	return e.send(ctx, func(r *request) {
		r.unprepared = true
		r.queueTransaction(lockSet{e.lockID(space, nil): true}, func() {
			r.queueExec("DROP TABLE IF EXISTS " + e.newTable(space).name)
		})
	})
}

// Spaces leaves out empty tables, which a commit that fails its checks can leave behind.
func (e *engine) Spaces(ctx context.Context) (spaces []string, err error) {
	listed, err := e.listTables(ctx)
	if err != nil {
		return nil, err
	}
	for part := range slices.Chunk(listed, maxTables) {
		filled, err := e.nonEmptySpaces(ctx, part)
		if err != nil {
			return nil, err
		}
		spaces = append(spaces, filled...)
	}
	return spaces, nil
}

// nonEmptySpaces returns those of the spaces whose tables have a row.
func (e *engine) nonEmptySpaces(ctx context.Context, spaces []string) (filled []string, err error) {
	err = e.send(ctx, func(r *request) {
		r.unprepared = true
		filled = nil
		for _, space := range spaces {
			if t := r.table(space); t != nil {
				r.queueRows("SELECT FROM "+t.name+" LIMIT 1", nil, nil, func() error {
					filled = append(filled, space)
					return nil
				})
			}
		}
		r.confirmMissingTables()
	})
	return filled, err
}

// listTables returns the spaces that have a table, in order.
func (rd reader) listTables(ctx context.Context) (spaces []string, err error) {
	err = rd.sendRead(ctx, func(r *request) {
		spaces = nil
		var name, comment string
		r.queueRows(`SELECT relname::text, coalesce(obj_description(oid, 'pg_class'), '') FROM pg_class
			WHERE relkind = 'r' AND relnamespace = (`+schemaIDSQL+`)`, []any{r.schema}, []any{&name, &comment}, func() error {
			// A table whose name was shortened has its space's full name as its comment.
			if tableName(comment) == name {
				name = comment
			}
			if sqlstore.ValidSpace(name) {
				spaces = append(spaces, name)
				r.rememberTable(name)
			}
			return nil
		})
	})
	slices.Sort(spaces)
	return spaces, err
}

// Sweep deletes up to limit expired rows, and skips those that a commit has locked. It takes no
// advisory lock, so it leaves a row for a second after its expiry: a commit that read the clock
// earlier may still be checking it.
func (e *engine) Sweep(ctx context.Context, space string, limit int) (deleted int, err error) {
	err = e.send(ctx, func(r *request) {
		if t := r.table(space); t != nil {
			r.unprepared = true // or the sweep of many tables would evict the statements in use
			r.needsIndexScans = true
			r.queueExec(`DELETE FROM `+t.name+` WHERE key = ANY (ARRAY (SELECT key FROM `+t.name+` AS t
				WHERE expires <> 0 AND expires <= (SELECT `+serverTimeSQL+` - 1000) LIMIT $1::bigint FOR UPDATE SKIP LOCKED))`, limit)
			r.onSuccess(func(tag pgconn.CommandTag) { deleted = int(tag.RowsAffected()) })
		}
	})
	return deleted, err
}
