package main

import (
	"bufio"
	"bytes"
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

// shell runs kvmap and sqlite3 in a folder that has the users as app.db and users.csv, and their
// entity without records as schema.jsonl.
type shell struct {
	dir string
	// before, if set, is arguments with which kvmap is run before each timed run.
	before []string
}

// usage is what a process took.
type usage struct {
	cpu time.Duration
	// private is its peak memory in KiB without the pages of mapped files, and resident with them.
	// Both are 0 where there is no /proc.
	private, resident int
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
	if err := errors.Join(s.fillStore("app.db", n), s.fillStore("schema.db", 0), s.writeCSV(n)); err != nil {
		b.Fatal(err)
	}
	s.run(b, "schema.jsonl", "kvmap", "export", "users", "--store", "schema.db")
	return s
}

// eachBatch visits the same n users each time, without holding them all.
func eachBatch(n int, visit func([]*User) error) error {
	const batch = 100_000
	g := newGenerator(1, n)
	for done := 0; done < n; done += batch {
		users := generate(min(batch, n-done), func(id int64) *User { return g.user(int64(done)+id, n) })
		if err := visit(users); err != nil {
			return err
		}
	}
	return nil
}

func (s *shell) fillStore(name string, n int) error {
	db, err := mapper.Open(ctx, filepath.Join(s.dir, name))
	if err != nil {
		return err
	}
	table := registerTable[User, int64](db, &err)
	if err == nil {
		err = eachBatch(n, table.insert)
	}
	return errors.Join(err, db.Close())
}

func (s *shell) writeCSV(n int) error {
	f, err := os.Create(filepath.Join(s.dir, "users.csv"))
	if err != nil {
		return err
	}
	w := csv.NewWriter(f)
	headerErr := w.Write(strings.Fields("ID Email Name City Age Created Tags Bio AddressKeys"))
	err = eachBatch(n, func(users []*User) error {
		rows := make([][]string, len(users))
		for i, u := range users {
			tags, _ := json.Marshal(u.Tags)
			keys, _ := json.Marshal(u.AddressKeys)
			rows[i] = []string{fmt.Sprint(u.ID), u.Email, u.Name, u.City, fmt.Sprint(u.Age), u.Created.Format(time.RFC3339Nano), string(tags), u.Bio, string(keys)}
		}
		return w.WriteAll(rows)
	})
	return errors.Join(headerErr, err, f.Close())
}

// run runs a program with its output in a file.
func (s *shell) run(b *testing.B, output, program string, args ...string) usage {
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
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	took, err := watchMemory(cmd.Process.Pid, ended)
	if err := errors.Join(err, out.Close()); err != nil {
		b.Fatal(err, &stderr)
	}
	took.cpu = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	return took
}

// watchMemory samples a process until it has ended. The kernel's own peak would count every
// page of a mapped store that was read, though those are only the page cache.
func watchMemory(pid int, ended <-chan error) (peak usage, _ error) {
	samples := time.NewTicker(10 * time.Millisecond)
	defer samples.Stop()
	for {
		select {
		case err := <-ended:
			return peak, err
		case <-samples.C:
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // it may have just ended
			peak.private = max(peak.private, statusNumber(status, "RssAnon:"))
			peak.resident = max(peak.resident, statusNumber(status, "VmHWM:"))
		}
	}
}

// statusNumber returns the number after a label, or 0.
func statusNumber(status []byte, label string) (n int) {
	_, rest, _ := strings.Cut(string(status), label)
	_, _ = fmt.Sscan(rest, &n)
	return n
}

// time benchmarks a whole process, whose output must have mark n times, unless that is empty.
func (s *shell) time(b *testing.B, name, mark string, n int, program string, args ...string) {
	b.Run(name, func(b *testing.B) {
		var total usage
		for b.Loop() {
			b.StopTimer()
			if s.before != nil {
				s.run(b, "output", "kvmap", s.before...)
			}
			s.remove(b, "output") // truncating a large file takes time
			b.StartTimer()
			took := s.run(b, "output", program, args...)
			b.StopTimer()
			total = usage{total.cpu + took.cpu, max(total.private, took.private), max(total.resident, took.resident)}
			if mark != "" {
				s.checkOutput(b, mark, n)
			}
			s.remove(b, "new")
			b.StartTimer()
		}
		b.ReportMetric(float64(total.cpu.Milliseconds())/float64(b.N), "cpu-ms/op")
		if total.resident > 0 {
			b.ReportMetric(float64(total.private)/1024, "private-MiB")
			b.ReportMetric(float64(total.resident)/1024, "resident-MiB")
		}
	})
}

func (s *shell) remove(b *testing.B, name string) {
	if err := os.RemoveAll(filepath.Join(s.dir, name)); err != nil {
		b.Fatal(err)
	}
}

func (s *shell) checkOutput(b *testing.B, mark string, want int) {
	f, err := os.Open(filepath.Join(s.dir, "output"))
	if err != nil {
		b.Fatal(err)
	}
	found := 0
	lines := bufio.NewScanner(f)
	for lines.Scan() {
		found += strings.Count(lines.Text()+"\n", mark)
	}
	if err := errors.Join(lines.Err(), f.Close()); err != nil || found != want {
		b.Fatalf("the output has %q %d times, not %d: %v", mark, found, want, err)
	}
}
