package sqlitefile

import (
	"slices"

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
