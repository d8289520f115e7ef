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
	t.Run("PostgreSQL and Redis", func(t *testing.T) { checkServers(t, serverWorkloads, 8) })
	t.Run("MongoDB", func(t *testing.T) { checkServers(t, mongoWorkloads[:1], 9) })
}

func checkServers(t *testing.T, workloads []workload, rows int) {
	r := quickRun(t)
	err := r.all(io.Discard, workloads, "")
	if errors.Is(err, servertest.ErrNotInstalled) && os.Getenv("KVMAP_REQUIRE_SERVERS") != "1" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range r.sections {
		if len(s.rows) != rows || len(s.columns) != 4 {
			t.Errorf("%s has %d operations by %d contenders", s.title, len(s.rows), len(s.columns))
		}
	}
}

// lazyCloser stands for a store that puts off its work until it is closed.
type lazyCloser struct {
	io.Closer
	open *int
}

const deferredWork = 30 * time.Millisecond

func (l lazyCloser) Close() error {
	time.Sleep(deferredWork)
	*l.open--
	return l.Closer.Close()
}

func TestAWriterIsOpenAloneAndPaysForItsClose(t *testing.T) {
	open := 0
	openLazy := func(dir string) (*database, error) {
		open++
		if open > 1 {
			return nil, errors.New("another store is open")
		}
		d, err := openByHand(dir)
		if err != nil {
			return nil, err
		}
		d.Closer = lazyCloser{d.Closer, &open}
		return d, nil
	}
	c, err := quickRun(t).newComparison("users", []contender{{name: "one", open: openLazy}, {name: "two", open: openLazy}})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = c.close() }()
	w := newUserWorkload(c, 100)
	if err := w.loadUsers(0); err != nil {
		t.Fatal(err)
	}
	newTrial := func(inst *instance) *trial { return &trial{inst: inst, run: func(int) error { return nil }} }
	err = w.timeTurns(opInsert, 1, newTrial, func(done *trial) error {
		if spent := total(done.samples).time; spent < deferredWork {
			t.Errorf("%s is charged %v, want at least its close", done.inst.name, spent)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestARoundOfReadsIsRunAgainAfterBackgroundWork(t *testing.T) {
	c, err := quickRun(t).newComparison("users", contenders[:1])
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = c.close() }()
	inst := c.instances[0]
	compacting := &trial{inst: inst, run: func(int) error { return os.WriteFile(storePath(inst.dir), nil, 0o600) }}
	costs, err := c.quietRound([]*trial{compacting})
	if err != nil || costs[compacting].calls >= compacting.calls {
		t.Errorf("%d of %d calls count (%v), want none of the first round", costs[compacting].calls, compacting.calls, err)
	}
}

func TestPeersThatCannotFinishAreShownAsLeftOut(t *testing.T) {
	for limit, want := range map[time.Duration]string{time.Hour: fullScan, -1: slowLoad} {
		r := quickRun(t)
		r.shrink = 1000
		r.loadLimit = limit
		r.contenders = regexp.MustCompile(onBolt + "|" + boltHold)
		r.only = regexp.MustCompile(opUnique.name)
		var out strings.Builder
		if err := r.all(&out, []workload{{"many users", withUsers(200)}}, ""); err != nil {
			t.Fatal(err)
		}
		if text := out.String(); !strings.Contains(text, "| "+want) || !strings.Contains(text, footnotes[want]) || strings.Contains(text, "×") {
			t.Errorf("want %q, its reason and no lead:\n%s", want, text)
		}
	}
}

func TestMissesAreAgainstTheBestPeerAndGoBySize(t *testing.T) {
	rows := []row{
		{opGet, map[string]cell{onBolt: {time: 10}, byHand: {time: 30}, gormSQLite: {time: 15}}},
		{opUnique, map[string]cell{onBolt: {time: 10}, byHand: {time: 9}}},
		{mixed("A"), map[string]cell{onBolt: {time: 10, p99: 60}, byHand: {time: 20, p99: 50}}},
		{opBesideWriter, map[string]cell{onBolt: {time: 13, alone: 10}}},
	}
	for fullTargets, want := range map[bool][]int{true: {1, 1, 1, 1}, false: {0, 1, 1, 1}} {
		for i, r := range rows {
			if got := (&section{fullTargets: fullTargets}).misses(r); len(got) != want[i] {
				t.Errorf("%s, with full targets %v: got %q, want %d misses", r.name, fullTargets, got, want[i])
			}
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
	if err := errors.Join(w.loadUsers(0), c.openAll()); err != nil {
		t.Fatal(err)
	}
	c.instances[0].userQueries = shortCity{c.instances[0].userQueries}
	if err := w.timeCity(); err == nil || !strings.Contains(err.Error(), "wrong result") {
		t.Errorf("got %v, want a wrong result", err)
	}
}
