package sqlitefile

import (
	"context"
	"database/sql/driver"
	"fmt"
	"slices"
	"strings"
	"time"

	"modernc.org/sqlite"

	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/format/text"
)

// Values that SQLite tells apart may be equal in kvmap: two ways to write one time, or É and é
// under fold. These functions give SQL a text as kvmap compares it, so that SQLite can look for
// such rows, on disk if there are many.
func init() {
	registerTextFunction("kvmap_fold", func(s string) string { return string(text.AppendFolded(nil, []byte(s))) })
	registerTextFunction("kvmap_instant", func(s string) string {
		at, _ := parseTime(s, time.UTC) // the survey has parsed it
		return at.UTC().Format(time.RFC3339Nano)
	})
}

func registerTextFunction(name string, convert func(string) string) {
	sqlite.MustRegisterDeterministicScalarFunction(name, 1, func(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
		if s, ok := args[0].(string); ok {
			return convert(s), nil
		}
		return args[0], nil
	})
}

// collides reports whether kvmap would find two rows equal in the columns of a unique index,
// with some columns folded. It counts a pair only if SQLite tells the two apart, since a
// partial index allows others.
func (p *plan) collides(ctx context.Context, t *table, x *index, folded []*column) (bool, error) {
	var distinct, compared, conditions []string
	for i, part := range x.parts {
		c := part.column
		alias := fmt.Sprint("v", i)
		collation := binary
		if part.collation == noCase {
			collation = noCase
		}
		distinct = append(distinct, c.read("t")+" COLLATE "+collation+" AS "+alias)
		conditions = append(conditions, c.read("t")+" NOT NULL")
		switch {
		case c.kind == shape.Time:
			alias = "kvmap_instant(" + alias + ")"
		case slices.Contains(folded, c):
			alias = "kvmap_fold(" + alias + ")"
		}
		compared = append(compared, alias)
	}
	return p.exists(ctx, fmt.Sprintf("SELECT 1 FROM (SELECT DISTINCT %s FROM %s WHERE %s) GROUP BY %s HAVING count(*) > 1",
		strings.Join(distinct, ", "), t.from("t"), strings.Join(conditions, " AND "), strings.Join(compared, ", ")))
}

// uniqueIndexes returns those that have only columns.
func (t *table) uniqueIndexes() []*index {
	return slices.DeleteFunc(slices.Clone(t.indexes), func(x *index) bool { return !x.unique || x.hasExpression() })
}

// keepTimesDistinct makes strings of the times that are unique only as text.
func (p *plan) keepTimesDistinct(ctx context.Context, t *table) error {
	for _, x := range t.uniqueIndexes() {
		times := slices.DeleteFunc(x.columns(), func(c *column) bool { return c.kind != shape.Time || !c.survey.severalForms })
		if len(times) == 0 {
			continue
		}
		collides, err := p.collides(ctx, t, x, nil)
		if err != nil {
			return err
		}
		if !collides {
			continue
		}
		for _, c := range times {
			c.kind = shape.String
			t.note("%s is a string, since %s has one time that is written in two ways", c.name, x)
		}
	}
	return nil
}

// chooseFolds gives the tag fold to the columns that SQLite compares by NOCASE, where that
// changes nothing about which rows may be together.
func (p *plan) chooseFolds(ctx context.Context, t *table) error {
	var folded []*column
	for _, c := range t.columns {
		if c.kind != shape.String || !slices.Contains(t.collationsOf(c), noCase) {
			continue
		}
		if why := t.whyNoFold(c); why != "" {
			p.leaveOut(t, "COLLATE NOCASE of "+c.name, why)
			continue
		}
		folded = append(folded, c)
	}
	for _, x := range t.uniqueIndexes() {
		atRisk := func(c *column) bool { return c.survey.nonASCII && slices.Contains(x.columns(), c) }
		if !slices.ContainsFunc(folded, atRisk) {
			continue
		}
		collides, err := p.collides(ctx, t, x, folded)
		if err != nil {
			return err
		}
		if !collides {
			continue
		}
		for _, c := range folded {
			if atRisk(c) {
				p.leaveOut(t, "COLLATE NOCASE of "+c.name, "fold ignores the case of all letters, and two rows would then break "+x.String())
			}
		}
		folded = slices.DeleteFunc(folded, atRisk)
	}
	for _, c := range folded {
		t.entity.Folded = append(t.entity.Folded, c.path)
	}
	return nil
}

// collationsOf returns those that a column has, by its definition or in an index.
func (t *table) collationsOf(c *column) []string {
	collations := []string{c.collation}
	for _, x := range t.indexes {
		for _, part := range x.parts {
			if part.column == c && !slices.Contains(collations, part.collation) {
				collations = append(collations, part.collation)
			}
		}
	}
	return collations
}

func (t *table) whyNoFold(c *column) string {
	if slices.Contains(t.key, c) || t.isRef(c.path) {
		return "keys and references are compared exactly"
	}
	for _, x := range t.uniqueIndexes() {
		if slices.ContainsFunc(x.parts, func(part indexPart) bool { return part.column == c && part.collation != noCase }) {
			return x.String() + " compares it exactly, and a field has one way to compare"
		}
	}
	return ""
}
