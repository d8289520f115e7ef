package sqlite

import (
	"strings"

	"github.com/kvmap/kvmap/stores/internal/sqlstore"
)

// tableNames maps the spaces of a namespace to tables.
type tableNames struct{ prefix string }

func newTableNames(namespace string) (tableNames, error) {
	prefix, err := sqlstore.Prefix(namespace)
	if err != nil {
		return tableNames{}, err
	}
	return tableNames{escape(prefix) + "."}, nil
}

// table returns the quoted name of a space's table.
func (n tableNames) table(space string) string { return sqlstore.Quote(n.unquotedTable(space)) }

func (n tableNames) unquotedTable(space string) string { return n.prefix + escape(space) }

// index returns the quoted name of a space's index of expiries. It cannot clash with a table, since
// no space has a blank in its name.
func (n tableNames) index(space string) string {
	return sqlstore.Quote(n.prefix + escape(space) + " expiry")
}

// space undoes unquotedTable. It reports false for a table that is not this store's.
func (n tableNames) space(table string) (string, bool) {
	escaped, ok := strings.CutPrefix(table, n.prefix)
	space := unescaper.Replace(escaped)
	return space, ok && sqlstore.ValidSpace(space) && escape(space) == escaped
}

// isStoreTable reports whether a table is that of a space, in any namespace.
func isStoreTable(table string) bool {
	return strings.HasPrefix(table, "kvmap_") && strings.Contains(table, ".")
}

var unescaper = strings.NewReplacer("^^", "^", "^", "")

// escape puts a ^ before each capital letter and each ^, since SQLite ignores case in names.
func escape(name string) string {
	escaped := make([]byte, 0, 64)
	for _, c := range []byte(name) {
		if c == '^' || 'A' <= c && c <= 'Z' {
			escaped = append(escaped, '^')
		}
		escaped = append(escaped, c)
	}
	return string(escaped)
}
