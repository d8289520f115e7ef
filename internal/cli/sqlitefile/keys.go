package sqlitefile

import (
	"context"
	"fmt"
	"slices"

	"github.com/kvmap/kvmap/internal/format/shape"
)

// chooseKey makes the primary key the entity's key, or else adds one.
func (p *plan) chooseKey(ctx context.Context, t *table) error {
	why, err := p.whyNoKey(ctx, t)
	if err != nil {
		return err
	}
	if why != "" {
		return p.addKey(ctx, t, why)
	}
	t.key = t.primary
	if len(t.key) == 1 {
		t.entity.Key = t.key[0].field
		t.entity.Auto = t.keyIsRowid
		return nil
	}
	t.entity.Key = t.names.add("key")
	for _, c := range t.key {
		c.path = t.entity.Key + "." + c.field
	}
	return nil
}

func (t *table) keyType() *shape.Type {
	if len(t.key) == 1 {
		return t.fieldType(t.key[0])
	}
	key := &shape.Type{Kind: shape.Struct}
	for _, c := range t.key {
		key.Fields = append(key.Fields, newField(c.field, t.fieldType(c)))
	}
	return key
}

// whyNoKey returns why the primary key cannot be the entity's key, or "".
func (p *plan) whyNoKey(ctx context.Context, t *table) (string, error) {
	if len(t.primary) == 0 {
		return "it has no primary key", nil
	}
	for _, c := range t.primary {
		if c.survey.nulls > 0 {
			return fmt.Sprintf("%s is NULL in %s", c.name, rowCount(c.survey.nulls)), nil
		}
		if c.kind == shape.Float64 || c.kind == shape.Bool || c.kind == shape.Any {
			return fmt.Sprintf("%s is of type %s, which no key can have", c.name, c.kind), nil
		}
	}
	if keySize(t.primary) > p.maxKey {
		return "its primary key is longer than the store allows", nil
	}
	allZero := joinColumns(t.primary, " AND ", func(c *column) string { return c.isZero("t") })
	hasZero, err := p.exists(ctx, "SELECT 1 FROM "+t.from("t")+" WHERE "+allZero)
	if err != nil || !hasZero {
		return "", err
	}
	return "a row's primary key is zero or empty, which no key can be", nil
}

// isZero returns the SQL that tests whether a column has the zero value of its field.
func (c *column) isZero(alias string) string {
	if c.kind == shape.Time {
		return fmt.Sprintf("(%s < '0002' COLLATE BINARY AND kvmap_instant(%[1]s) = '0001-01-01T00:00:00Z')", c.read(alias))
	}
	if c.kind == shape.String { // in which the number 0 is "0"
		return c.read(alias) + " = '' COLLATE BINARY"
	}
	return c.read(alias) + " COLLATE BINARY IN (0, x'')"
}

// keySize returns the most bytes that the values of some columns take in a key.
func keySize(columns []*column) (size int) {
	const scalar = 16 // a number or a time, or the bytes around a string
	for _, c := range columns {
		size += c.survey.longest + scalar
	}
	return size
}

// addKey gives a table an auto key, which is its rowid, or else the number of the row.
func (p *plan) addKey(ctx context.Context, t *table, why string) error {
	field := t.names.add("rowid")
	key := &column{name: t.rowid, field: field, path: field, kind: shape.Int64, notNull: true}
	t.key = []*column{key}
	t.entity.Key = field
	t.entity.Auto = true
	if t.rowid == "" {
		t.numbered = true
		key.name = field
		t.note("the key is a new field, %s, which numbers the rows, since %s", field, why)
		return nil
	}
	t.note("the key is a new field, %s, which has SQLite's rowid, since %s", field, why)
	hasZero, err := p.exists(ctx, "SELECT 1 FROM "+t.from("t")+" WHERE t."+quoteName(t.rowid)+" = 0")
	if err != nil || !hasZero {
		return err
	}
	// A rowid near the top of the range must not use up the auto keys.
	query := fmt.Sprintf("SELECT 1 + max(?, max(%s)) FROM %s WHERE %[1]s < 1 << 62", quoteName(t.rowid), quoteName(t.name))
	if err := p.tx.QueryRowContext(ctx, query, min(t.counter, 1<<62)).Scan(&key.zeroAs); err != nil {
		return err
	}
	t.note("the row with the rowid 0 has the key %d", key.zeroAs)
	return nil
}

// hasAddedKey reports whether the entity's key is not the table's primary key.
func (t *table) hasAddedKey() bool { return !slices.Equal(t.key, t.primary) }
