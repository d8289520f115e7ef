package sqlitefile

import (
	"fmt"
	"strings"
)

// This file writes names, columns and tables into SQL.

func quoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func quoteText(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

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
