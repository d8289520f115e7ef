package sqlitefile

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kvmap/kvmap/internal/format/shape"
)

// declares reports whether the column's declared type has one of some words in it.
func (c *column) declares(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(c.declared, word) })
}

func (c *column) declaresTime() bool { return c.declares("DATE", "TIMESTAMP") }

var scalePattern = regexp.MustCompile(`\(\s*\d+\s*(?:,\s*(\d{1,2})\s*)?\)`)

// declaredScale returns the 2 of DECIMAL(5,2), and the 0 of DECIMAL(5).
func (c *column) declaredScale() (scale int, given bool) {
	match := scalePattern.FindStringSubmatch(c.declared)
	if match == nil {
		return 0, false
	}
	scale, _ = strconv.Atoi(match[1]) // 0 if it is empty
	return scale, true
}

// declaredKind returns the kind that the declared type stands for, or Any. The rules are
// those of SQLite's affinities, after the names that have none of their own.
func (c *column) declaredKind() shape.Kind {
	switch {
	case c.declares("BOOL") || c.declared == "BIT":
		return shape.Bool
	case c.declared == "DATE":
		return shape.Date
	case c.declaresTime():
		return shape.Time
	case c.declares("INT"):
		return shape.Int64
	case c.declares("CHAR", "CLOB", "TEXT", "STRING", "JSON", "UUID", "TIME"):
		return shape.String
	case c.declares("BLOB", "BINARY", "BYTEA"):
		return shape.Bytes
	case c.declares("REAL", "FLOA", "DOUB"): //nolint:misspell // SQLite looks for these letters
		return shape.Float64
	case c.declares("DEC", "NUMERIC", "NUMBER", "MONEY"):
		return shape.Decimal
	}
	return shape.Any
}

// convertsNumbers reports whether the column has an affinity, so that it cannot hold both a
// number and the text of that number.
func (c *column) convertsNumbers() bool {
	return c.declares("INT", "CHAR", "CLOB", "TEXT") || c.declared != "" && c.declared != "ANY" && !c.declares("BLOB")
}

// chooseType gives a column the kind that is nearest to its declared type and holds all of its values.
func (t *table) chooseType(c *column) {
	s := &c.survey
	declared := c.declaredKind()
	if t.isGORMBool(c) {
		declared = shape.Bool
	}
	numbers := s.integers + s.reals
	switch s.values() {
	case 0:
		c.kind = declared
	case numbers:
		c.kind = t.numberKind(c, declared)
	case s.texts:
		c.kind = t.textKind(c, declared)
	case s.blobs:
		c.kind = shape.Bytes
	default:
		c.kind = shape.Any
		if s.blobs == 0 && c.convertsNumbers() && t.kind == plainTable {
			c.kind = shape.String
			t.note("%s is a string, since it holds text, such as %.40q, in %s and a number in %s",
				c.name, s.firstText, rowCount(s.texts), rowCount(numbers))
			return
		}
		t.note("%s is an any, which conditions cannot test, since it holds a number in %s, text in %s and a blob in %s",
			c.name, rowCount(numbers), rowCount(s.texts), rowCount(s.blobs))
	}
	if c.kind == shape.Decimal {
		c.scale, _ = c.declaredScale()
	}
}

func (t *table) numberKind(c *column, declared shape.Kind) shape.Kind {
	s := &c.survey
	if c.declaresTime() {
		t.note("%s stays a number, since SQLite does not say in which unit it counts time", c.name)
	}
	if s.reals == 0 {
		return t.integerKind(c, declared)
	}
	switch {
	case s.infinities > 0 && s.inexact > 0:
		t.note("%s is an any, which conditions cannot test, since it holds both an infinity and integers of more than 53 bits", c.name)
		return shape.Any
	case s.infinities == 0 && (declared == shape.Decimal || s.inexact > 0):
		return shape.Decimal
	case declared == shape.Int64 || declared == shape.Bool || declared == shape.Decimal:
		t.note("%s is a float64, since it holds a number that no %s can", c.name, declared)
	}
	return shape.Float64
}

func (t *table) integerKind(c *column, declared shape.Kind) shape.Kind {
	if t.identifies(c) {
		return shape.Int64
	}
	switch declared {
	case shape.Bool:
		if c.survey.nonBooleans == 0 {
			return shape.Bool
		}
		t.note("%s is an int64, since it is neither 0 nor 1 in %s", c.name, rowCount(c.survey.nonBooleans))
	case shape.Decimal:
		if scale, given := c.declaredScale(); scale > 0 || !given {
			return shape.Decimal
		}
	}
	return shape.Int64
}

// isGORMBool reports whether a column is declared as GORM declares a bool, `name` numeric, and has only 0 and 1.
func (t *table) isGORMBool(c *column) bool {
	declaresIt := func(definition tokens) bool {
		return len(definition) > 1 && definition[0] == "`"+c.name+"`" && definition[1] == "numeric"
	}
	onlyBooleans := c.survey.values() == c.survey.integers && c.survey.nonBooleans == 0
	return c.declared == "NUMERIC" && onlyBooleans && slices.ContainsFunc(t.statement.group().split(","), declaresIt)
}

// identifies reports whether a column is in the primary key or in a foreign key.
func (t *table) identifies(c *column) bool {
	return slices.Contains(t.primary, c) ||
		slices.ContainsFunc(t.foreignKeys, func(fk *foreignKey) bool { return slices.Contains(fk.columns, c) })
}

func (t *table) textKind(c *column, declared shape.Kind) shape.Kind {
	s := &c.survey
	switch {
	case c.declaresTime() && s.notTime != nil:
		t.note("%s is a string, since not all of it is times: %v", c.name, s.notTime)
	case declared == shape.Date && s.withClock == 0:
		return shape.Date
	case c.declaresTime():
		return shape.Time
	case declared != shape.String && declared != shape.Any:
		t.note("%s is a string, since it holds text, such as %.40q", c.name, s.firstText)
	}
	return shape.String
}

// adoptKeyTypes gives a foreign key that has no values the type of the column that it refers to.
func (t *table) adoptKeyTypes() {
	for _, fk := range t.foreignKeys {
		for i, target := range fk.targets {
			if c := fk.columns[i]; c.survey.values() == 0 {
				c.kind = target.column.kind
				c.scale = target.column.scale
			}
		}
	}
}

// fieldType returns the type of a column's field.
func (t *table) fieldType(c *column) *shape.Type {
	plain := &shape.Type{Kind: c.kind}
	if !t.allowsNull(c) || plain.Nullable() {
		return plain
	}
	return &shape.Type{Kind: shape.Pointer, Elem: plain}
}

func (t *table) allowsNull(c *column) bool {
	return c.survey.nulls > 0 || !c.notNull && !slices.Contains(t.key, c)
}

func rowCount(n int) string {
	if n == 1 {
		return "1 row"
	}
	return strconv.Itoa(n) + " rows"
}
