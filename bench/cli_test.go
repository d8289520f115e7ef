package main

import (
	"flag"
	"fmt"
	"testing"
)

const cliUsers = 100_000

var cliRows = flag.Int("rows", cliUsers, "the number of users for the CLI benchmarks")

// The table has the users' key and indexes. Like kvmap, sqlite3 syncs its commits by default.
const (
	cliKeyedTable = `CREATE TABLE users (ID INTEGER PRIMARY KEY, Email TEXT, Name TEXT, City TEXT, Age INTEGER, Created TEXT, Tags TEXT, Bio TEXT, AddressKeys TEXT);`
	cliTable      = cliKeyedTable + `
CREATE UNIQUE INDEX by_email ON users (Email); CREATE INDEX by_city ON users (City); CREATE INDEX by_created ON users (Created);`
	cliImport = ".import --csv --skip 1 users.csv users"
)

// cliStores has the prefix of a URL for each store that is measured.
var cliStores = []struct{ name, scheme string }{{"kvmap bolt", "bolt:"}, {"kvmap pebble", "pebble:"}}

// BenchmarkCLIExport writes all users to a file.
func BenchmarkCLIExport(b *testing.B) {
	needSQLite3(b)
	n := *cliRows
	s := newShell(b, n)
	s.run(b, "output", "sqlite3", "app.sqlite", cliKeyedTable, cliImport) // the scan reads no index
	s.run(b, "output", "kvmap", "copy", "--store", "app.db", "pebble:data")
	const all, email = "SELECT * FROM users", "@example.com"
	b.Run("JSON", func(b *testing.B) {
		s.time(b, "kvmap bolt", email, n, "kvmap", "export", "users", "--store", "app.db")
		s.time(b, "kvmap pebble", email, n, "kvmap", "export", "users", "--store", "pebble:data")
		s.time(b, "sqlite3", email, n, "sqlite3", "-json", "app.sqlite", all)
	})
	b.Run("CSV", func(b *testing.B) {
		s.time(b, "kvmap bolt", email, n, "kvmap", "query", "users", "--csv", "--store", "app.db")
		s.time(b, "kvmap pebble", email, n, "kvmap", "query", "users", "--csv", "--store", "pebble:data")
		s.time(b, "sqlite3", email, n, "sqlite3", "-csv", "-header", "app.sqlite", all)
	})
	b.Run("CSV fields", func(b *testing.B) {
		const fields = "ID,Email,Created"
		s.time(b, "kvmap bolt", email, n, "kvmap", "query", "users", "--fields", fields, "--csv", "--store", "app.db")
		s.time(b, "kvmap pebble", email, n, "kvmap", "query", "users", "--fields", fields, "--csv", "--store", "pebble:data")
		s.time(b, "sqlite3", email, n, "sqlite3", "-csv", "-header", "app.sqlite", "SELECT "+fields+" FROM users")
	})
}

// BenchmarkCLIImport reads all users into a new store. sqlite3 always reads the CSV file.
func BenchmarkCLIImport(b *testing.B) {
	needSQLite3(b)
	n := *cliRows
	s := newShell(b, n)
	imported := fmt.Sprintf("imported %d records", n)
	timeSQLite3 := func(b *testing.B, table string) {
		s.time(b, "sqlite3", fmt.Sprint(n), 1, "sqlite3", "new", table, cliImport, "SELECT total_changes()")
	}
	b.Run("indexed", func(b *testing.B) {
		s.run(b, "users.jsonl", "kvmap", "export", "users", "--store", "app.db")
		for _, store := range cliStores {
			url := store.scheme + "new"
			s.time(b, store.name+" export", imported, 1, "kvmap", "import", "users.jsonl", "--store", url)
			s.before = []string{"import", "schema.jsonl", "--store", url}
			s.time(b, store.name+" CSV", imported, 1, "kvmap", "import", "users.csv", "--entity", "users", "--store", url)
			s.before = nil
		}
		timeSQLite3(b, cliTable)
	})
	// Both have ID as the key, and no index. Only kvmap has to find the types.
	b.Run("create", func(b *testing.B) {
		for _, store := range cliStores {
			s.time(b, store.name+" CSV", imported, 1, "kvmap", "import", "users.csv", "--entity", "users", "--create", "--store", store.scheme+"new")
		}
		timeSQLite3(b, cliKeyedTable)
	})
}
