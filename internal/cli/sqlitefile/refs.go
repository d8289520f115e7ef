package sqlitefile

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/gotype/tag"
)

// resolveForeignKeys finds what each foreign key refers to, and drops those that refer to nothing.
func (p *plan) resolveForeignKeys(t *table) {
	t.foreignKeys = slices.DeleteFunc(t.foreignKeys, func(fk *foreignKey) bool {
		fk.parent = findTable(p.tables, fk.parentName)
		if fk.parent == nil {
			p.leaveOut(t, fk.String(), "that table is not in the import")
			return true
		}
		fk.targets = fk.findTargets()
		if fk.targets == nil {
			p.leaveOut(t, fk.String(), "the columns that it refers to are missing or not unique, so SQLite cannot enforce it either")
		}
		return fk.targets == nil
	})
}

// findTargets returns the parts of the parent's unique index, in the foreign key's order, or nil.
func (fk *foreignKey) findTargets() []indexPart {
	columns := fk.parent.primary
	if len(fk.parentColumns) > 0 {
		columns = nil
		for _, name := range fk.parentColumns {
			columns = append(columns, fk.parent.column(name))
		}
	}
	if len(columns) != len(fk.columns) {
		return nil
	}
	var found []indexPart
	for _, x := range fk.parent.uniqueIndexes() {
		if x.where != nil || !sameColumns(x.columns(), columns) {
			continue
		}
		parts := make([]indexPart, len(columns))
		for i, c := range columns {
			parts[i] = x.parts[slices.Index(x.columns(), c)]
		}
		// SQLite takes the index that has the columns' own collations.
		if found == nil || !slices.ContainsFunc(parts, func(part indexPart) bool { return part.collation != part.column.collation }) {
			found = parts
		}
	}
	return found
}

// sameColumns reports whether two lists have the same columns, in any order.
func sameColumns(a, b []*column) bool {
	within := func(some, all []*column) bool {
		return !slices.ContainsFunc(some, func(c *column) bool { return !slices.Contains(all, c) })
	}
	return len(a) == len(b) && within(a, b) && within(b, a)
}

// join returns the SQL that joins to the table t the row that a foreign key refers to, of which
// there is at most one. As in SQLite's own check, the parent's affinity and collation apply.
func (fk *foreignKey) join(alias string) string {
	matches := make([]string, len(fk.columns))
	for i, target := range fk.targets {
		collation := target.collation
		if collation != noCase && collation != "RTRIM" { // only the application has any other
			collation = binary
		}
		matches[i] = fmt.Sprintf("%s.%s COLLATE %s = %s", alias, quoteName(target.column.name), collation, fk.columns[i].read("t"))
	}
	return " LEFT JOIN " + fk.parent.from(alias) + " ON " + strings.Join(matches, " AND ")
}

// usage counts the rows whose foreign key is not NULL, by how they match.
type usage struct {
	// unmatched have no parent, and zeros are those among them that are zero or empty.
	unmatched, zeros int
	// loose have a parent whose value is not the same, as where only the case differs.
	loose int
}

func (p *plan) countUsage(ctx context.Context, t *table, fk *foreignKey) (u usage, _ error) {
	child := fk.columns[0]
	parent := fk.targets[0].column.read("p")
	query := fmt.Sprintf(`SELECT count(*) FILTER (WHERE %s IS NULL), count(*) FILTER (WHERE %[1]s IS NULL AND %s),
		count(*) FILTER (WHERE %[1]s != %[3]s COLLATE BINARY) FROM %s WHERE %s`,
		parent, child.isZero("t"), child.read("t"), t.from("t")+fk.join("p"),
		joinColumns(fk.columns, " AND ", func(c *column) string { return c.read("t") + " NOT NULL" }))
	err := p.tx.QueryRowContext(ctx, query).Scan(&u.unmatched, &u.zeros, &u.loose)
	return u, err
}

// addRef makes a reference of a foreign key: of its column if that holds the parent's
// keys, and otherwise of a new field.
func (p *plan) addRef(ctx context.Context, t *table, fk *foreignKey) error {
	u, err := p.countUsage(ctx, t, fk)
	if err != nil {
		return err
	}
	nullable := slices.ContainsFunc(fk.columns, t.allowsNull)
	ref := catalog.Ref{Entity: fk.parent.entity.Name, OnDelete: p.deleteAction(t, fk)}
	if why := t.whyLookup(fk, u); why != "" {
		fk.field = t.names.add(fk.lookupName())
		fk.nullable = nullable || u.unmatched > 0
		t.lookups = append(t.lookups, fk)
		ref.Field = fk.field
		ref.Required = !fk.nullable
		t.note("%s is a new field that holds the reference for the %s, since %s", fk.field, fk, why)
		if u.unmatched > 0 {
			t.note("%s is nil in %s whose foreign key matches nothing", fk.field, rowCount(u.unmatched))
		}
		t.entity.Refs = append(t.entity.Refs, ref)
		return nil
	}

	c := fk.columns[0]
	ref.Field = c.path
	ref.Required = !nullable && u.zeros == 0
	if u.zeros > 0 {
		t.note("%s is zero or empty in %s, which kvmap takes for no reference", c.name, rowCount(u.zeros))
	}
	if dangling := u.unmatched - u.zeros; dangling > 0 {
		ref.OnDelete = ""
		p.leaveOut(t, fk.String(), fmt.Sprintf(
			"it matches nothing in %s, so it is a reference that is not enforced: kvmap verify lists them", rowCount(dangling)))
	}
	if ref.Field == t.entity.Key { // the parent decides the key
		t.entity.Auto = false
	}
	t.entity.Refs = append(t.entity.Refs, ref)
	return nil
}

// whyLookup returns why a foreign key's column cannot itself be the reference, or "".
func (t *table) whyLookup(fk *foreignKey, u usage) string {
	c := fk.columns[0]
	target := fk.targets[0].column
	switch {
	case len(fk.columns) > 1:
		return "a reference is one field"
	case !slices.Equal(fk.parent.key, []*column{target}):
		return target.name + " is not the key there"
	case c.kind != target.kind:
		return fmt.Sprintf("%s is of type %s, and the key there of type %s", c.name, c.kind, target.kind)
	case u.loose > 0:
		return fmt.Sprintf("%s is not written exactly as the key there in %s", c.name, rowCount(u.loose))
	case t.isRef(c.path):
		return c.name + " is another reference already"
	}
	return ""
}

func (fk *foreignKey) lookupName() string {
	if len(fk.columns) == 1 {
		return fk.columns[0].field + "_ref"
	}
	return strings.ReplaceAll(fk.parent.entity.Name, ".", "_") + "_ref"
}

func (t *table) isRef(path string) bool {
	return slices.ContainsFunc(t.entity.Refs, func(ref catalog.Ref) bool { return ref.Field == path })
}

// deleteAction returns the ondelete for ON DELETE. NO ACTION is restrict, which is checked at commit too.
func (p *plan) deleteAction(t *table, fk *foreignKey) string {
	if fk.onDelete == "CASCADE" {
		return tag.Cascade
	}
	if !strings.HasPrefix(fk.onDelete, "SET") {
		return tag.Restrict
	}
	what := "ON DELETE " + fk.onDelete + " of the " + fk.String()
	for _, c := range fk.columns {
		if fk.onDelete == "SET DEFAULT" && c.hasDefault {
			p.leaveOut(t, what, "kvmap has no defaults, so it is restrict")
			return tag.Restrict
		}
		if !t.allowsNull(c) {
			p.leaveOut(t, what, c.name+" cannot be NULL, so it is restrict")
			return tag.Restrict
		}
	}
	return tag.Unlink
}
