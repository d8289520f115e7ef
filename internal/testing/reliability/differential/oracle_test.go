package differential

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	_ "modernc.org/sqlite" // the oracle
)

// oracle has the records in SQLite, a column for each field. Lists and maps are JSON.
type oracle struct {
	t  *testing.T
	db *sql.DB
}

func newOracle(t *testing.T) oracle {
	db, err := sql.Open("sqlite", ":memory:")
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	db.SetMaxOpenConns(1) // each connection would have its own database
	o := oracle{t, db}
	o.create("teams", reflect.TypeFor[team]())
	o.create("customers", reflect.TypeFor[customer]())
	o.create("orders", reflect.TypeFor[order]())
	o.exec("CREATE INDEX byCustomer ON orders (CustomerID)")
	return o
}

func (o oracle) exec(statement string) {
	_, err := o.db.ExecContext(o.t.Context(), statement)
	check(o.t, err)
}

func isStored(f reflect.StructField) bool {
	tag := f.Tag.Get("kv")
	return f.IsExported() && !strings.HasPrefix(tag, "join=") && !strings.HasPrefix(tag, "backref=")
}

func (o oracle) create(table string, record reflect.Type) {
	var columns []string
	for f := range record.Fields() {
		if isStored(f) {
			columns = append(columns, f.Name)
		}
	}
	o.exec(fmt.Sprintf("CREATE TABLE %s (%s, PRIMARY KEY (ID)) WITHOUT ROWID", table, strings.Join(columns, ", ")))
}

func replace[T any](o oracle, table string, records []*T) {
	if len(records) == 0 {
		return
	}
	rows := make([]string, len(records))
	for i, r := range records {
		rows[i] = rowOf(*r)
	}
	o.exec(fmt.Sprintf("REPLACE INTO %s VALUES %s", table, strings.Join(rows, ", ")))
}

func (o oracle) delete(table string, keys []int64) {
	for _, key := range keys {
		o.exec(fmt.Sprintf("DELETE FROM %s WHERE ID = %d", table, key))
	}
}

// rows returns each row of a query as rowOf would.
func (o oracle) rows(query string) []string {
	rows, err := o.db.QueryContext(o.t.Context(), query)
	if err != nil {
		o.t.Fatalf("%s: %v", query, err)
	}
	defer rows.Close()
	columns, err := rows.Columns()
	check(o.t, err)
	values := make([]any, len(columns))
	targets := make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	var found []string
	for rows.Next() {
		check(o.t, rows.Scan(targets...))
		found = append(found, tuple(values...))
	}
	check(o.t, rows.Err())
	return found
}

// rowOf writes the stored fields of a struct as an SQL row.
func rowOf[T any](record T) string {
	var values []any
	for f, v := range reflect.ValueOf(record).Fields() {
		if isStored(f) {
			values = append(values, v.Interface())
		}
	}
	return tuple(values...)
}

func tuple(values ...any) string {
	literals := make([]string, len(values))
	for i, v := range values {
		literals[i] = literal(v)
	}
	return "(" + strings.Join(literals, ", ") + ")"
}

// literal writes a value in SQL. A decimal is in hundredths, so that SQLite's sums are exact,
// and a float has 12 digits, so that the order of additions does not matter to an average.
func literal(value any) string {
	switch v := value.(type) {
	case nil:
		return "NULL"
	case string:
		return "'" + v + "'"
	case bool:
		if v {
			return "1"
		}
		return "0"
	case int, int64:
		return fmt.Sprint(v)
	case float64:
		return fmt.Sprintf("%.12g", v)
	case decimal.Decimal:
		return v.Shift(2).String()
	case time.Time:
		return fmt.Sprint(v.Unix())
	}
	v := reflect.ValueOf(value)
	if v.IsNil() {
		return "NULL"
	}
	if v.Kind() == reflect.Pointer {
		return literal(v.Elem().Interface())
	}
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return literal(string(text))
}
