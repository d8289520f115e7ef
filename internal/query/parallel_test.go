package query_test

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/kvmap/kvmap/internal/query"
)

const manyUsers = 9000

// parallelRun makes cursors that may divide their scans, and watches all of their rows.
type parallelRun struct {
	parts, opened atomic.Int64
	// onOpen, if set, is called with the ID of each record that is opened.
	onOpen func(id int) error
}

type watchedRows struct {
	idRows
	run *parallelRun
}

func (r *watchedRows) Open(key, value []byte) error {
	r.run.opened.Add(1)
	if r.run.onOpen != nil {
		if err := r.run.onOpen(idOf(key)); err != nil {
			return err
		}
	}
	return r.idRows.Open(key, value)
}

func (run *parallelRun) cursor(plan *query.Plan) *query.Cursor[int] {
	newRows := func() query.Rows[int] {
		run.parts.Add(1)
		return &watchedRows{run: run}
	}
	return &query.Cursor[int]{Plan: plan, Rows: &watchedRows{run: run}, NewRows: newRows, Chunk: query.BulkChunk}
}

// largeFixture has users without indexes, and sets the number of cores for the test.
func largeFixture(t *testing.T, cores int) (*fixture[user], *query.Table) {
	before := runtime.GOMAXPROCS(cores)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
	f := newFixture[user](t)
	f.put(nil, someUsers(manyUsers)...)
	return f, f.tableWith(nil, true)
}

func TestAParallelScanGivesTheResultsOfASingleOne(t *testing.T) {
	f, table := largeFixture(t, 4)
	rare := is("Age", query.Eq, 7)
	for _, spec := range []query.Spec{
		where(),
		{Conds: []query.Cond{adult}, Offset: 3000},
		where(rare),
		where(rare, is("ID", query.Gt, 100), is("ID", query.Le, 8000)),
		where(rare, is("ID", query.Ne, 39)),
		orderBy(where(rare), "-ID"),
		orderBy(where(adult), "City", "-Age"),
		window(where(rare), 100, 50),
		window(where(rare), 0, 5000),
		window(orderBy(where(rare), "-ID"), 10, 150),
		window(orderBy(where(adult), "-Email"), 5, 20),
	} {
		var run parallelRun
		plan := f.plan(table, spec)
		want := f.list(plan, query.BulkChunk)
		cursor := run.cursor(plan)
		cursor.TrackPositions = true
		got, err := cursor.List(t.Context(), f.store)
		ok(t, err)
		wantIDs(t, got, want...)
		for i, position := range cursor.Positions() {
			if id := idOf(plan.KeyAt(position)); id != got[i] {
				t.Fatalf("%s: result %d has the position of %d", plan.Explain(), got[i], id)
			}
		}
		if run.parts.Load() == 0 {
			t.Errorf("%s ran on one goroutine", plan.Explain())
		}

		spec.Counting = true
		n, err := run.cursor(f.plan(table, spec)).Count(t.Context(), f.store)
		if err != nil || n != len(want) {
			t.Errorf("%s counted %d, %v, want %d", plan.Explain(), n, err, len(want))
		}
	}
}

func TestAScanStaysOnOneGoroutineWhereMoreWouldNotHelpOrAreNotSafe(t *testing.T) {
	f, table := largeFixture(t, 4)
	var run parallelRun
	list := func(cursor *query.Cursor[int]) {
		_, err := cursor.List(t.Context(), f.store)
		ok(t, err)
	}
	list(run.cursor(f.plan(table, where(adult, is("ID", query.Lt, 2000)))))
	list(run.cursor(f.plan(table, window(where(adult), 0, 20))))
	list(run.cursor(f.plan(table, window(where(), 0, 5000))))
	filtered := run.cursor(f.plan(table, where()))
	filtered.Filter = keepEven
	list(filtered)
	runtime.GOMAXPROCS(1)
	list(run.cursor(f.plan(table, where(adult))))
	if n := run.parts.Load(); n != 0 {
		t.Errorf("%d parts were started", n)
	}
}

func TestAParallelScanStopsAtItsLimit(t *testing.T) {
	f, table := largeFixture(t, 2)
	var run parallelRun
	// No record up to 5,000 is a result, and every later one is. The Or keeps the key from narrowing the scan.
	spec := window(where(or(is("ID", query.Gt, 5000), is("Age", query.Lt, 0))), 0, 3)
	ids, err := run.cursor(f.plan(table, spec)).List(t.Context(), f.store)
	ok(t, err)
	wantIDs(t, ids, 5001, 5002, 5003)
	if parts, opened := run.parts.Load(), run.opened.Load(); parts == 0 || opened > 7000 {
		t.Errorf("%d parts opened %d of %d records", parts, opened, manyUsers)
	}
}

func TestWhatEndsAPartReachesTheCaller(t *testing.T) {
	f, table := largeFixture(t, 2)
	plan := f.plan(table, where(adult))
	listWith := func(ctx context.Context, nearTheEnd func() error) error {
		run := parallelRun{onOpen: func(id int) error {
			if id == manyUsers-1000 {
				return nearTheEnd()
			}
			return nil
		}}
		defer func() {
			if run.parts.Load() == 0 {
				t.Error("no part was started, as if an earlier scan still had a core")
			}
		}()
		_, err := run.cursor(plan).List(ctx, f.store)
		return err
	}

	errDamaged := errors.New("damaged")
	if err := listWith(t.Context(), func() error { return errDamaged }); !errors.Is(err, errDamaged) {
		t.Errorf("an error gave %v", err)
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := listWith(ctx, func() error {
		cancel()
		return nil
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("cancelling gave %v", err)
	}

	func() {
		defer func() {
			if got := recover(); got != "broken" {
				t.Errorf("a panic gave %v", got)
			}
		}()
		_ = listWith(t.Context(), func() error { panic("broken") })
	}()
	ok(t, listWith(t.Context(), func() error { return nil }))
}
