package main

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kvmap/kvmap/mapper"
)

const cliUsers = 100_000

// The table has the users' indexes. Like kvmap, sqlite3 syncs its commits by default.
const cliTable = `CREATE TABLE users (ID INTEGER PRIMARY KEY, Email TEXT, Name TEXT, City TEXT, Age INTEGER, Created TEXT, Tags TEXT, Bio TEXT, AddressKeys TEXT);
CREATE UNIQUE INDEX by_email ON users (Email); CREATE INDEX by_city ON users (City); CREATE INDEX by_created ON users (Created);`

// shell runs kvmap and sqlite3 in a folder that has the users as app.db and users.csv.
type shell struct {
	dir string
	cpu time.Duration
	// before, if set, is arguments with which kvmap is run before each timed run.
	before []string
}

func needSQLite3(b *testing.B) {
	if _, err := exec.LookPath("sqlite3"); err != nil {
		b.Skip(err)
	}
}

func newShell(b *testing.B, n int) *shell {
	s := &shell{dir: b.TempDir()}
	if out, err := exec.CommandContext(ctx, "go", "build", "-C", "..", "-o", s.dir, "./cmd/kvmap").CombinedOutput(); err != nil {
		b.Fatal(err, string(out))
	}
	g := newGenerator(1, n)
	users := generate(n, func(id int64) *User { return g.user(id, n) })
	db, err := mapper.Open(ctx, filepath.Join(s.dir, "app.db"))
	if err != nil {
		b.Fatal(err)
	}
	table := registerTable[User, int64](db, &err)
	if err == nil {
		err = table.insert(users)
	}
	if err := errors.Join(err, db.Close(), writeCSV(filepath.Join(s.dir, "users.csv"), users)); err != nil {
		b.Fatal(err)
	}
	return s
}

func writeCSV(path string, users []*User) error {
	rows := make([][]string, len(users))
	for i, u := range users {
		tags, _ := json.Marshal(u.Tags)
		keys, _ := json.Marshal(u.AddressKeys)
		rows[i] = []string{fmt.Sprint(u.ID), u.Email, u.Name, u.City, fmt.Sprint(u.Age), u.Created.Format(time.RFC3339Nano), string(tags), u.Bio, string(keys)}
	}
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(csv.NewWriter(f).WriteAll(rows), f.Close())
}

// run runs a program with its output in a file.
func (s *shell) run(b *testing.B, output, program string, args ...string) {
	if program == "kvmap" {
		program = filepath.Join(s.dir, program)
	}
	out, err := os.Create(filepath.Join(s.dir, output))
	if err != nil {
		b.Fatal(err)
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = s.dir
	cmd.Stdout = out
	cmd.Stderr = os.Stderr
	if err := errors.Join(cmd.Run(), out.Close()); err != nil {
		b.Fatal(err)
	}
	s.cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

// time benchmarks a whole process, whose output must have mark n times, unless that is empty.
func (s *shell) time(b *testing.B, name, mark string, n int, program string, args ...string) {
	b.Run(name, func(b *testing.B) {
		s.cpu = 0
		for b.Loop() {
			if s.before != nil {
				b.StopTimer()
				cpu := s.cpu
				s.run(b, "output", "kvmap", s.before...)
				s.cpu = cpu
				b.StartTimer()
			}
			s.run(b, "output", program, args...)
			b.StopTimer()
			out, err := os.ReadFile(filepath.Join(s.dir, "output"))
			if err := errors.Join(err, os.RemoveAll(filepath.Join(s.dir, "new"))); err != nil || mark != "" && strings.Count(string(out), mark) != n {
				b.Fatalf("wrong result: %.200s, %v", out, err)
			}
			b.StartTimer()
		}
		b.ReportMetric(float64(s.cpu.Milliseconds())/float64(b.N), "cpu-ms/op")
	})
}

func BenchmarkCLIExport(b *testing.B) {
	needSQLite3(b)
	s := newShell(b, cliUsers)
	s.run(b, "output", "sqlite3", "app.sqlite", cliTable, ".import --csv users.csv users")
	s.run(b, "output", "kvmap", "copy", "--store", "app.db", "pebble:data")
	s.time(b, "kvmap bolt", `"Email":`, cliUsers, "kvmap", "export", "users", "--store", "app.db")
	s.time(b, "kvmap pebble", `"Email":`, cliUsers, "kvmap", "export", "users", "--store", "pebble:data")
	s.time(b, "sqlite3", `"Email":`, cliUsers, "sqlite3", "-json", "app.sqlite", "SELECT * FROM users")
}

func BenchmarkCLIImport(b *testing.B) {
	needSQLite3(b)
	s := newShell(b, cliUsers)
	s.run(b, "users.jsonl", "kvmap", "export", "users", "--store", "app.db")
	s.time(b, "kvmap bolt", fmt.Sprint(cliUsers), 1, "kvmap", "import", "users.jsonl", "--store", "new")
	s.time(b, "kvmap pebble", fmt.Sprint(cliUsers), 1, "kvmap", "import", "users.jsonl", "--store", "pebble:new")
	s.time(b, "sqlite3", fmt.Sprint(cliUsers), 1, "sqlite3", "new", cliTable, ".import --csv users.csv users", "SELECT total_changes()")
}
