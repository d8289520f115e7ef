package sqlitefile

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// The kinds of object that have rows, as messages name them.
const (
	plainTable   = "table"
	view         = "view"
	virtualTable = "virtual table"
	shadowTable  = "shadow table"
	storeTable   = "table of a kvmap store"
)

// The collations that have an equivalent.
const (
	binary = "BINARY"
	noCase = "NOCASE"
)

// table is a table or a view, and the entity that it becomes.
type table struct {
	name      string
	kind      string
	statement tokens
	triggers  []string

	// readDetails sets these.
	columns     []*column
	primary     []*column
	indexes     []*index
	foreignKeys []*foreignKey
	checks      []tokens
	// hasConflictClause says that a constraint has ON CONFLICT.
	hasConflictClause bool
	// rowid is a name that SQL can read the rowid by, or empty.
	rowid string
	// keyIsRowid says that the primary key is an INTEGER PRIMARY KEY.
	keyIsRowid bool
	// counter is the highest key that AUTOINCREMENT has given out.
	counter int64

	// The plan sets the rest.
	rows   int
	entity *catalog.Entity
	// key is the columns of the entity's key: the primary key's, or one that is added.
	key []*column
	// numbered says that the added key is the row's number.
	numbered bool
	// lookups are the foreign keys that get a field of their own.
	lookups []*foreignKey
	names   nameSet
	notes   []string
}

// column is a column, and the field that it becomes.
type column struct {
	name string
	// declared is its type, in upper case.
	declared   string
	collation  string
	notNull    bool
	hasDefault bool
	generated  bool

	// The plan sets the rest.
	survey survey
	// field is its stored name, and path has that of the key before it if it is a part of one.
	field, path string
	kind        shape.Kind
	// scale is the least number of digits after the point of a decimal.
	scale int
	// zeroAs replaces 0 in a key that is added.
	zeroAs int64
}

type index struct {
	name    string
	unique  bool
	primary bool
	// automatic says that a constraint made it, so that its name means nothing.
	automatic bool
	parts     []indexPart
	where     tokens
}

type indexPart struct {
	// column is nil for an expression.
	column     *column
	descending bool
	collation  string
}

type foreignKey struct {
	columns    []*column
	parentName string
	// parentColumns is empty if it refers to the primary key.
	parentColumns      []string
	onDelete, onUpdate string

	// The plan sets the rest. targets has the parent's column for each of columns.
	parent  *table
	targets []indexPart
	// field and nullable describe the field of a lookup.
	field    string
	nullable bool
}

// readTables lists the tables and views, without their details.
func (s *snapshot) readTables(ctx context.Context) ([]*table, error) {
	const query = `SELECT type, name, tbl_name, coalesce(sql, '') FROM sqlite_schema
		WHERE type != 'index' AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY type = 'trigger', name`
	var tables []*table
	var kind, name, owner, statement string
	err := s.each(ctx, query, []any{&kind, &name, &owner, &statement}, func() error {
		if kind != "trigger" {
			tables = append(tables, &table{name: name, kind: kind, statement: tokenize(statement)})
		} else if t := findTable(tables, owner); t != nil {
			t.triggers = append(t.triggers, name)
		}
		return nil
	})
	classify(tables)
	return tables, err
}

func classify(tables []*table) {
	for _, t := range tables {
		if strings.HasPrefix(t.name, "kvmap_") && strings.Contains(t.name, ".") {
			t.kind = storeTable
		}
		if _, virtual := t.statement.cut("CREATE", "VIRTUAL"); !virtual {
			continue
		}
		t.kind = virtualTable
		for _, suffix := range t.shadowSuffixes() {
			if shadow := findTable(tables, t.name+"_"+suffix); shadow != nil {
				shadow.kind = shadowTable
			}
		}
	}
}

// shadowSuffixes returns the ends of the names of the tables that hold a virtual table's data.
// SQLite itself knows them only for the modules that it was built with.
func (t *table) shadowSuffixes() (suffixes []string) {
	using := t.statement.after("USING")
	switch upper(unquote(using[0])) {
	case "RTREE", "RTREE_I32", "GEOPOLY":
		return []string{"node", "parent", "rowid"}
	case "FTS3", "FTS4":
		suffixes = []string{"docsize", "segdir", "segments", "stat"}
	case "FTS5":
		suffixes = []string{"config", "data", "docsize", "idx"}
	default:
		return nil
	}
	for _, argument := range using.group().split(",") {
		if _, external := argument.cut("CONTENT", "="); external { // a table by that name is the application's
			return suffixes
		}
	}
	return append(suffixes, "content")
}

func findTable(tables []*table, name string) *table {
	if i := slices.IndexFunc(tables, func(t *table) bool { return sameName(t.name, name) }); i >= 0 {
		return tables[i]
	}
	return nil
}

func (t *table) column(name string) *column {
	if i := slices.IndexFunc(t.columns, func(c *column) bool { return sameName(c.name, name) }); i >= 0 {
		return t.columns[i]
	}
	return nil
}

func (s *snapshot) readDetails(ctx context.Context, t *table) error {
	if err := s.readColumns(ctx, t); err != nil {
		return err
	}
	if t.kind == view || t.kind == virtualTable {
		return nil
	}
	t.readStatement()
	if err := s.readIndexes(ctx, t); err != nil {
		return err
	}
	if err := s.readForeignKeys(ctx, t); err != nil {
		return err
	}
	return s.readCounter(ctx, t)
}

func (s *snapshot) readColumns(ctx context.Context, t *table) error {
	// hidden is 1 for a hidden column of a virtual table, and more for a generated one.
	query := `SELECT name, upper(type), "notnull", upper(coalesce(dflt_value, 'NULL')) != 'NULL', hidden > 1, pk
		FROM pragma_table_xinfo(` + quoteText(t.name) + `) WHERE hidden != 1 ORDER BY cid`
	next := column{collation: binary}
	var place int
	places := map[*column]int{}
	err := s.each(ctx, query, []any{&next.name, &next.declared, &next.notNull, &next.hasDefault, &next.generated, &place}, func() error {
		c := new(next)
		t.columns = append(t.columns, c)
		if place > 0 {
			t.primary = append(t.primary, c)
			places[c] = place
		}
		return nil
	})
	slices.SortFunc(t.primary, func(a, b *column) int { return cmp.Compare(places[a], places[b]) })
	return err
}

// readStatement takes from CREATE TABLE what the pragmas do not tell.
func (t *table) readStatement() {
	for i, definition := range t.statement.group().split(",") {
		// The columns come first, and then the table's constraints.
		if collation := definition.after("COLLATE"); i < len(t.columns) && len(collation) > 0 {
			t.columns[i].collation = upper(unquote(collation[0]))
		}
		for _, check := range definition.split("CHECK")[1:] {
			t.checks = append(t.checks, check.group())
		}
		for _, clause := range definition.split("ON")[1:] {
			_, found := clause.cut("CONFLICT")
			t.hasConflictClause = t.hasConflictClause || found
		}
	}
	if _, without := t.statement.after("WITHOUT").cut("ROWID"); without {
		return
	}
	for _, name := range []string{"oid", "_rowid_", "rowid"} {
		if t.column(name) == nil {
			t.rowid = name
		}
	}
}

func (s *snapshot) readIndexes(ctx context.Context, t *table) error {
	query := `SELECT l.name, l."unique", l.origin, coalesce(s.sql, ''), x.seqno, x.cid, x."desc", upper(x.coll)
		FROM pragma_index_list(` + quoteText(t.name) + `) l JOIN pragma_index_xinfo(l.name) x
		LEFT JOIN sqlite_schema s ON s.type = 'index' AND s.name = l.name
		WHERE x.key ORDER BY l.name, x.seqno`
	var name, origin, statement string
	var unique bool
	var place, columnID int
	var part indexPart
	destinations := []any{&name, &unique, &origin, &statement, &place, &columnID, &part.descending, &part.collation}
	err := s.each(ctx, query, destinations, func() error {
		if place == 0 {
			where := tokenize(statement).after("WHERE")
			t.indexes = append(t.indexes, &index{name: name, unique: unique, primary: origin == "pk", automatic: origin != "c", where: where})
		}
		part.column = nil
		if columnID >= 0 {
			part.column = t.columns[columnID]
		}
		x := t.indexes[len(t.indexes)-1]
		x.parts = append(x.parts, part)
		return nil
	})
	// Every primary key but the rowid has an index.
	if len(t.primary) == 1 && !slices.ContainsFunc(t.indexes, func(x *index) bool { return x.primary }) {
		t.keyIsRowid = true
		t.rowid = t.primary[0].name
		t.primary[0].notNull = true
		parts := []indexPart{{column: t.primary[0], collation: binary}}
		t.indexes = append(t.indexes, &index{unique: true, primary: true, automatic: true, parts: parts})
	}
	return err
}

func (s *snapshot) readForeignKeys(ctx context.Context, t *table) error {
	query := `SELECT seq, "table", "from", "to", on_delete, on_update
		FROM pragma_foreign_key_list(` + quoteText(t.name) + `) ORDER BY id DESC, seq`
	var place int
	var next foreignKey
	var from string
	var to sql.NullString
	return s.each(ctx, query, []any{&place, &next.parentName, &from, &to, &next.onDelete, &next.onUpdate}, func() error {
		if place == 0 {
			t.foreignKeys = append(t.foreignKeys, new(next))
		}
		fk := t.foreignKeys[len(t.foreignKeys)-1]
		fk.columns = append(fk.columns, t.column(from))
		if to.Valid {
			fk.parentColumns = append(fk.parentColumns, to.String)
		}
		return nil
	})
}

func (s *snapshot) readCounter(ctx context.Context, t *table) error {
	if !slices.ContainsFunc(t.statement, func(token string) bool { return sameName(token, "AUTOINCREMENT") }) {
		return nil
	}
	const query = "SELECT max(0, coalesce(max(CAST(seq AS INTEGER)), 0)) FROM sqlite_sequence WHERE name = ?"
	return s.tx.QueryRowContext(ctx, query, t.name).Scan(&t.counter)
}

// String names an index in a message.
func (x *index) String() string {
	switch {
	case x.primary:
		return "PRIMARY KEY (" + columnNames(x.columns()) + ")"
	case x.automatic:
		return "UNIQUE (" + columnNames(x.columns()) + ")"
	case x.unique:
		return "unique index " + x.name
	}
	return "index " + x.name
}

// columns has nil for each expression.
func (x *index) columns() (columns []*column) {
	for _, part := range x.parts {
		columns = append(columns, part.column)
	}
	return columns
}

func (x *index) hasExpression() bool { return slices.Contains(x.columns(), nil) }

// String names a foreign key in a message.
func (fk *foreignKey) String() string {
	return "foreign key (" + columnNames(fk.columns) + ") to " + fk.parentName
}

func columnNames(columns []*column) string {
	return joinColumns(columns, ", ", func(c *column) string { return c.name })
}

func joinColumns(columns []*column, separator string, text func(*column) string) string {
	texts := make([]string, len(columns))
	for i, c := range columns {
		texts[i] = text(c)
	}
	return strings.Join(texts, separator)
}

// read returns the SQL for a column's value in the table with an alias. The plus takes away its
// affinity, and its declared type, by which the driver would parse text as times.
func (c *column) read(alias string) string {
	if c.zeroAs != 0 {
		return fmt.Sprintf("iif(%s.%s = 0, %d, %[1]s.%[2]s)", alias, quoteName(c.name), c.zeroAs)
	}
	return "+" + alias + "." + quoteName(c.name)
}

// from returns the SQL for a table's rows under an alias.
func (t *table) from(alias string) string {
	if !t.numbered {
		return quoteName(t.name) + " AS " + alias
	}
	columns := joinColumns(t.columns, ", ", func(c *column) string { return quoteName(c.name) })
	order := ""
	if len(t.primary) > 0 {
		order = "ORDER BY " + joinColumns(t.primary, ", ", func(c *column) string { return quoteName(c.name) + " COLLATE BINARY" })
	}
	return fmt.Sprintf("(SELECT row_number() OVER (%s) AS %s, %s FROM %s) AS %s",
		order, quoteName(t.key[0].name), columns, quoteName(t.name), alias)
}
