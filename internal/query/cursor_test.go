package query_test

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/mock"
)

// run lists a query's results, and says how many records that opened and decoded.
func run(f *fixture[user], spec query.Spec) (ids []int, rows *idRows) {
	rows = new(idRows)
	cursor := query.Cursor[int]{Plan: f.plan(f.table(), spec), Rows: rows, Chunk: query.StreamChunk}
	ids, err := cursor.List(f.t.Context(), f.store)
	ok(f.t, err)
	return ids, rows
}

func TestAnExactScanOpensOnlyTheRecordsThatItReturns(t *testing.T) {
	f := newFixture(t, someUsers(100)...)
	ids, rows := run(f, window(where(inOslo), 10, 3))
	wantIDs(t, ids, 44, 48, 52)
	if calls := f.store.Calls(); rows.opened != 3 || len(calls) != 2 {
		t.Errorf("opened %d records, in the calls\n%s", rows.opened, calls)
	}
}

func TestASortWithALimitDoesNotDecodeRecordsThatCannotBeResults(t *testing.T) {
	f := newFixture(t, someUsers(1000)...)
	ids, rows := run(f, window(orderBy(where(), "Name"), 0, 3))
	wantIDs(t, ids, 5, 10, 15)
	if rows.opened != 1000 || rows.made > query.StreamChunk {
		t.Errorf("opened %d records and decoded %d", rows.opened, rows.made)
	}
}

func TestCountingAnExactRangeIsOneCallThatReadsNoRecord(t *testing.T) {
	f := newFixture(t, someUsers(100)...)
	n := f.count(f.table(), where(inOslo))
	if calls := f.store.Calls(); n != 25 || len(calls) != 1 || calls.Count(mock.Count) != 1 {
		t.Errorf("counted %d, in the calls\n%s", n, calls)
	}
}

func TestAFilterAppliesBeforeTheOffsetAndTheLimit(t *testing.T) {
	f := newFixture(t, someUsers(20)...)
	cursor := newCursor(f.plan(f.table(), window(where(), 2, 3)), 4)
	cursor.Filter = keepEven
	ids, err := cursor.List(t.Context(), f.store)
	ok(t, err)
	wantIDs(t, ids, 6, 8, 10)
}

func TestARecordThatNoLongerHasItsIndexEntryIsNotAResult(t *testing.T) {
	users := someUsers(12)
	f := newFixture(t, users...)
	moved := users[7]
	moved.City = "Rome"
	moved.Email = "new@example.com"
	f.put(nil, moved)

	ids, _ := run(f, where(inOslo))
	wantIDs(t, ids, 4, 12)
	ids, _ = run(f, where(is("Email", query.Eq, email(moved.ID))))
	wantIDs(t, ids)
	ids, _ = run(f, where(in("City", "Oslo", "Paris"))) // a merge
	wantIDs(t, ids, 4, 12)
}

func TestACursorThatIsResetRunsAnotherQuery(t *testing.T) {
	f := newFixture(t, someUsers(12)...)
	cursor := newCursor(f.plan(f.table(), window(where(adult), 1, 2)), 4)
	_, err := cursor.List(t.Context(), f.store)
	ok(t, err)
	if !cursor.Reset() {
		t.Error("its buffers are not worth keeping")
	}
	cursor.Plan = f.plan(f.table(), where(inOslo))
	cursor.Rows = new(idRows)
	cursor.Chunk = 2
	ids, err := cursor.List(t.Context(), f.store)
	ok(t, err)
	wantIDs(t, ids, 4, 8, 12)
}

func TestAFailureOfTheStoreEndsAQuery(t *testing.T) {
	for _, op := range []mock.Op{mock.Scan, mock.Get} {
		f := newFixture(t, someUsers(12)...)
		f.store.On(op).Always().Fail(mock.ErrInjected)
		for _, spec := range []query.Spec{where(inOslo), where(adult), orderBy(where(adult), "Name")} {
			ids, err := newCursor(f.plan(f.table(), spec), 4).List(t.Context(), f.store)
			if ids != nil || !errors.Is(err, mock.ErrInjected) {
				t.Errorf("%+v with a failing %s gave %v, %v", spec, op, ids, err)
			}
		}
	}
}

func TestProgressTellsWhichPartOfAnIndexHasBeenRead(t *testing.T) {
	f := newFixture(t, someUsers(50)...) // one of each age from 0 to 49
	plan := f.plan(f.table(), orderBy(where(adult), "Age"))
	if !plan.MayRepeatAfterWrite() || f.plan(f.table(), where(inOslo)).MayRepeatAfterWrite() {
		t.Fatal("a record can move within a range of an index, and not within one value")
	}
	cursor := newCursor(plan, 10)
	_, err := cursor.Next(t.Context(), f.store)
	ok(t, err)
	progress := cursor.Progress()
	_, err = cursor.Next(t.Context(), f.store)
	ok(t, err)
	for age, want := range map[int]bool{17: false, 18: true, 26: true, 28: false} {
		if got := progress.HasRead(f.encode(user{ID: 99, Age: age})); got != want {
			t.Errorf("age %d was passed: %t", age, got)
		}
	}
}

func TestAPageCursorIsOnlyForItsOwnOrder(t *testing.T) {
	f := newFixture(t, someUsers(12)...)
	position := slices.Concat(keyOf(26), keyOf(2)) // the age and the ID of user 2
	cursor := f.plan(f.table(), orderBy(where(), "Age")).PageCursor(position)

	otherConditions := f.plan(f.table(), orderBy(where(is("Age", query.Lt, 40)), "Age"))
	ok(t, otherConditions.StartAfter(cursor))
	wantIDs(t, f.list(otherConditions, 4), 6, 10, 3)

	for order, cursor := range map[string]string{"-Age": cursor, "City": cursor, "Age": cursor[:len(cursor)-2]} {
		if err := f.plan(f.table(), orderBy(where(), order)).StartAfter(cursor); !errors.Is(err, errs.ErrInvalid) {
			t.Errorf("%q with the order %s gave %v", cursor, order, err)
		}
	}
}

func TestAmongKeepsTheKeysThatExistAndMatch(t *testing.T) {
	f := newFixture(t, someUsers(12)...)
	plan, err := f.table().PlanForKeys(query.Tuples{keyOf(8), keyOf(5), keyOf(400), keyOf(4)}, []query.Cond{inOslo})
	ok(t, err)
	wantIDs(t, f.list(plan, 4), 4, 8)
}

func TestCandidatesServesManyPlansWithOneScan(t *testing.T) {
	users := someUsers(12)
	f := newFixture(t, users...)
	plans := []*query.Plan{
		f.plan(f.table(), window(orderBy(where(inOslo), "-Age"), 0, 2)),
		f.plan(f.table(), orderBy(where(is("City", query.Eq, "Rome"), is("ID", query.Ne, 5)), "-Name")),
	}
	candidates, err := query.Candidates(t.Context(), f.store, plans)
	ok(t, err)
	if calls := f.store.Calls(); len(calls) != 1 {
		t.Errorf("the calls were\n%s", calls)
	}
	for i, want := range [][]int{{12, 8}, {9, 1}} {
		var ids []int
		sortKeys := map[int][]byte{}
		for _, key := range candidates[i] {
			id := idOf(key)
			sortKey, matches, err := plans[i].MatchAndSortKey(f.encode(users[id-1]))
			ok(t, err)
			if matches {
				ids = append(ids, id)
				sortKeys[id] = sortKey
			}
		}
		slices.SortFunc(ids, func(a, b int) int { return bytes.Compare(sortKeys[a], sortKeys[b]) })
		wantIDs(t, ids, want...)
	}
}
