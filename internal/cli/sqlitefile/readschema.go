package sqlitefile

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"strings"
)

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
