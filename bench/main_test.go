package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/testing/servertest"
)

func quickRun(t *testing.T) *run {
	anything := regexp.MustCompile("")
	return &run{
		shrink:     100,
		dir:        t.TempDir(),
		only:       anything,
		contenders: anything,
		workloads:  anything,
		schedule:   schedule{rounds: 1, slice: time.Millisecond, turns: 1, turn: 3 * time.Millisecond},
		loadLimit:  time.Hour,
		progress:   func(string, string) {},
	}
}

func TestEveryContenderGivesTheRightResults(t *testing.T) {
	r := quickRun(t)
	r.shrink = 250
	var out strings.Builder
	if err := r.all(&out, append(shapeWorkloads(), workload{"users", withUsers(targetUsers / r.shrink)}), ""); err != nil {
		t.Fatal(err)
	}
	users := r.sections[len(r.sections)-2]
	if len(users.rows) != 15 || len(users.columns) != len(contenders) {
		t.Fatalf("%d operations by %d contenders:\n%s", len(users.rows), len(users.columns), &out)
	}
	for _, row := range r.sections[len(r.sections)-1].rows {
		for _, c := range contenders {
			if row.cells[c.name].p99 == 0 {
				t.Errorf("%s has no percentile in YCSB %s", c.name, row.name)
			}
		}
	}
	if strings.Contains(out.String(), "target") || !strings.Contains(out.String(), ycsbScans) {
		t.Errorf("want tables with YCSB and without targets:\n%s", &out)
	}
	path := filepath.Join(t.TempDir(), "chart.svg")
	if err := writeChart(path, users); err != nil {
		t.Fatal(err)
	}
	if svg, _ := os.ReadFile(path); !strings.Contains(string(svg), "get by key (bolt)") {
		t.Errorf("the chart lacks a bar:\n%s", svg)
	}
}

func TestEveryContenderOnAServerGivesTheRightResults(t *testing.T) {
	r := quickRun(t)
	err := r.all(io.Discard, serverWorkloads, "")
	if errors.Is(err, servertest.ErrNotInstalled) && os.Getenv("KVMAP_REQUIRE_SERVERS") != "1" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range r.sections {
		if len(s.rows) != 8 || len(s.columns) != 4 {
			t.Errorf("%s has %d operations by %d contenders", s.title, len(s.rows), len(s.columns))
		}
	}
}

// shortCity loses a row of each result.
type shortCity struct{ userQueries }

func (s shortCity) byCity(city string) ([]*User, error) {
	found, err := s.userQueries.byCity(city)
	return found[1:], err
}

func TestAWrongResultEndsTheRun(t *testing.T) {
	c, err := quickRun(t).newComparison("users", contenders[:1])
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = c.close() }()
	w := newUserWorkload(c, 300)
	if err := errors.Join(w.loadUsers(opLoad, 0), c.openAll()); err != nil {
		t.Fatal(err)
	}
	c.instances[0].userQueries = shortCity{c.instances[0].userQueries}
	if err := w.timeCity(); err == nil || !strings.Contains(err.Error(), "wrong result") {
		t.Errorf("got %v, want a wrong result", err)
	}
}
