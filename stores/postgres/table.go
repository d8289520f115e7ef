package postgres

import (
	"crypto/sha256"
	"fmt"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/sqlstore"
)

// maxPlainName leaves room for an index's suffix in an identifier of 63 bytes.
const maxPlainName = 56

// tableName returns a space's table, unquoted. No space has a blank, so a name
// with one is never that of another space.
func tableName(space string) string {
	if len(space) <= maxPlainName {
		return space
	}
	return fmt.Sprintf("%.23s %.16x", space, sha256.Sum256([]byte(space)))
}

func tableNames(spaces []string) []string {
	names := make([]string, len(spaces))
	for i, space := range spaces {
		names[i] = tableName(space)
	}
	return names
}

// primaryKeyName returns the name of a table's primary key, unquoted.
func primaryKeyName(table string) string { return table + " key" }

const (
	// serverTimeSQL is the server's time in Unix milliseconds.
	serverTimeSQL = `floor(date_part('epoch', clock_timestamp()) * 1000)::bigint`
	// unexpiredSQL selects the rows that a read sees. The subquery reads the clock once and not for
	// each row, which is faster from the second row on.
	unexpiredSQL = `(expires = 0 OR expires > (SELECT ` + serverTimeSQL + `))`
	// schemaIDSQL finds the schema named in $1.
	schemaIDSQL = `SELECT oid FROM pg_namespace WHERE nspname = $1::text::name`
)

// table holds the SQL for one space's table.
type table struct {
	name    string // quoted, with its schema
	getOne  string // selects key, value and expires for the key in $1
	getMany string // selects key, value and expires for the array of keys in $1
}

func (e *engine) newTable(space string) *table {
	name := sqlstore.Quote(e.schema) + "." + sqlstore.Quote(tableName(space))
	return &table{
		name:    name,
		getOne:  "SELECT key, value, expires FROM " + name + " WHERE key = $1::bytea AND (expires = 0 OR expires > " + serverTimeSQL + ")",
		getMany: "SELECT key, value, expires FROM " + name + " WHERE key = ANY ($1::bytea[]) AND " + unexpiredSQL,
	}
}

// rememberTable notes that a space has a table.
func (e *engine) rememberTable(space string) { e.tables.Store(space, e.newTable(space)) }

// rangeClauses returns the FROM and WHERE clauses for the keys between two bounds, and args with
// the bounds appended.
func (t *table) rangeClauses(start, end []byte, args ...any) (clauses string, _ []any) {
	clauses = fmt.Sprintf(" FROM %s WHERE key >= $%d::bytea", t.name, len(args)+1)
	args = append(args, sqlstore.NotNull(start))
	if len(end) > 0 {
		clauses = fmt.Sprintf("%s AND key < $%d::bytea", clauses, len(args)+1)
		args = append(args, end)
	}
	return clauses, args
}

func orderByKey(reverse bool) string {
	if reverse {
		return " ORDER BY key DESC"
	}
	return " ORDER BY key"
}

// rowLimit returns a range's limit for LIMIT, where NULL means all.
func rowLimit(r *stores.Range) *int {
	if r.Limit <= 0 {
		return nil
	}
	return &r.Limit
}
