package query_test

import (
	"slices"
	"testing"

	"github.com/kvmap/kvmap/internal/gotype/schema"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/mock"
)

var (
	unscored = is("Score", query.Eq, nil)
	taggedA  = is("Tags", query.Contains, "a")

	descendingIndexes = []schema.Index{
		{Fields: "City+-Age"},
		{Fields: "-Name+Age"},
		{Fields: "Tags+-Score"},
		{Fields: "-Tags+Age"},
		{Fields: "-Score+Email", Unique: true},
	}
	partialIndexes = []schema.Index{
		{Fields: "Email", Unique: true, Where: []query.Cond{unscored}},
		{Fields: "Name+-Age", Where: []query.Cond{inOslo}},
		{Fields: "Age", Where: []query.Cond{adult}},
		{Fields: "Score", Where: []query.Cond{or(taggedA, inOslo)}},
		{Fields: "City", Where: []query.Cond{not(taggedA)}},
	}
	moreIndexes = slices.Concat(descendingIndexes, partialIndexes)
)

// onlyMoreIndexes returns a table without the indexes of user's tags.
func onlyMoreIndexes(f *fixture[user]) *query.Table {
	return f.tableWith(f.indexes[len(f.indexes)-len(moreIndexes):], true)
}

func onlyPartialIndexes(f *fixture[user]) *query.Table {
	return f.tableWith(f.indexes[len(f.indexes)-len(partialIndexes):], true)
}

func TestADescendingPartGivesItsOrderInBothDirections(t *testing.T) {
	table := onlyMoreIndexes(newFixtureWith[user](t, moreIndexes))
	wantPlan(t, table, orderBy(where(), "City", "-Age"), "scan all of index City+-Age")
	wantPlan(t, table, orderBy(where(), "-City", "Age"), "scan all of index City+-Age backwards")
	wantPlan(t, table, orderBy(where(), "-Name", "Age"), "scan all of index -Name+Age")
	wantPlan(t, table, orderBy(where(in("City", "a", "b")), "City", "-Age"), "scan index City+-Age (2 ranges)")
	wantPlan(t, table, orderBy(where(), "City", "Age"), "scan all records; sort by City, Age, key")
	wantPlan(t, table, where(is("Score", query.Eq, 1), is("Email", query.Eq, "x")), "get by unique index -Score+Email (1 value)")
}

func TestAPartialIndexServesOnlyQueriesThatImplyItsCondition(t *testing.T) {
	table := onlyMoreIndexes(newFixtureWith[user](t, moreIndexes))
	byEmail := is("Email", query.Eq, "x")
	for range 2 { // the second time with remembered plans
		wantPlan(t, table, where(is("Age", query.Ge, 17)), "scan all records; filter")
		wantPlan(t, table, where(is("Age", query.Ge, 30)), "scan index Age where Age >= ? (1 range); merge by key")
		wantPlan(t, table, where(byEmail), "scan all records; filter")
		wantPlan(t, table, where(byEmail, unscored), "get by unique index Email where Score = nil (1 value)")
		wantPlan(t, table, where(byEmail, not(taggedA)), `scan all of index City where not (Tags contains ?); merge by key; filter`)
		wantPlan(t, table, orderBy(where(inOslo), "Name", "-Age"), `scan all of index Name+-Age where City = ?`)
		wantPlan(t, table, orderBy(where(is("City", query.Eq, "Rome")), "Name", "-Age"), "scan index City+-Age (1 range); sort by Name, -Age, key")
		wantPlan(t, table, orderBy(where(or(inOslo, taggedA)), "Score"), `scan all of index Score where (City = ? or Tags contains ?)`)
		wantPlan(t, table, orderBy(where(not(taggedA)), "-Name", "Age"), "scan all of index -Name+Age; filter")
	}
}

func TestEachPageOfADescendingOrPartialIndexReadsOnlyItsOwnEntries(t *testing.T) {
	const size = 5
	f := newFixtureWith(t, moreIndexes, someUsers(400)...)
	for _, spec := range []query.Spec{
		orderBy(where(), "City", "-Age"),
		orderBy(where(), "-City", "Age"),
		orderBy(where(is("City", query.Eq, "Rome")), "-Age"),
		orderBy(where(is("Name", query.Prefix, "name")), "-Name", "Age"),
		orderBy(where(inOslo), "Name", "-Age"),
	} {
		pageCursor := ""
		for range 3 {
			plan := f.plan(onlyMoreIndexes(f), window(spec, 0, size))
			if pageCursor != "" {
				ok(t, plan.StartAfter(pageCursor))
			}
			rows := new(idRows)
			counter := &entryCounter{Reader: f.store}
			cursor := query.Cursor[int]{Plan: plan, Rows: rows, Chunk: query.StreamChunk, TrackPositions: true}
			page, err := cursor.List(t.Context(), counter)
			ok(t, err)
			if len(page) != size || counter.entries != size || rows.opened != size {
				t.Fatalf("%s read %d entries and %d records for %d results", plan.Explain(), counter.entries, rows.opened, len(page))
			}
			pageCursor = plan.PageCursor(cursor.Positions()[size-1])
		}
	}
}

func TestCountingAPartialIndexReadsNoRecord(t *testing.T) {
	f := newFixtureWith(t, []schema.Index{{Fields: "Age", Where: []query.Cond{is("Name", query.Eq, "name0")}}}, someUsers(100)...)
	n := f.count(f.table(), where(is("Name", query.Eq, "name0")))
	if calls := f.store.Calls(); n != 20 || len(calls) != 1 || calls.Count(mock.Count) != 1 {
		t.Errorf("counted %d, in the calls\n%s", n, calls)
	}
}
