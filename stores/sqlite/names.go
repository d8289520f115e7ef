package sqlite

import (
	"strings"

	"github.com/kvmap/kvmap/stores/internal/sqlstore"
)

// names maps the spaces of a namespace to tables.
type names struct{ prefix string }

func newNames(namespace string) (names, error) {
	prefix, err := sqlstore.Prefix(namespace)
	return names{escape(prefix) + "."}, err
}

func (n names) table(space string) string { return sqlstore.Quote(n.unquotedTable(space)) }

func (n names) unquotedTable(space string) string { return n.prefix + escape(space) }

// index cannot name a table, since a space's name has no blank.
func (n names) index(space string) string {
	return sqlstore.Quote(n.prefix + escape(space) + " expiry")
}

// space undoes table, but for the quotes. It reports false for anyone else's table.
func (n names) space(table string) (string, bool) {
	escaped, ok := strings.CutPrefix(table, n.prefix)
	space := unescaper.Replace(escaped)
	return space, ok && sqlstore.ValidSpace(space) && escape(space) == escaped
}

// isStoreTable reports whether a table is that of a space, in any namespace.
func isStoreTable(table string) bool {
	return strings.HasPrefix(table, "kvmap_") && strings.Contains(table, ".")
}

var unescaper = strings.NewReplacer("^^", "^", "^", "")

// escape keeps names apart that differ only in case.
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
