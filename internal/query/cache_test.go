package query_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"sync"
	"testing"

	"github.com/kvmap/kvmap/internal/query"
)

func TestARememberedPlanIsTheOneThatANewTableChooses(t *testing.T) {
	users := someUsers(40)
	f := newFixtureWith(t, moreIndexes, users...)
	orders := [][]string{nil, {"-ID"}, {"Age"}, {"-Age"}, {"City", "Age"}}
	// Each table serves few enough queries to remember them all, and serves them at once.
	for seed := range uint64(6) {
		table := f.table()
		var callers sync.WaitGroup
		for caller := range uint64(2) {
			random := rand.New(rand.NewPCG(seed, caller))
			callers.Go(func() {
				for range 300 {
					spec := query.Spec{Order: pick(random, orders...), AnyOrder: random.IntN(4) == 0}
					for range random.IntN(3) {
						spec.Conds = append(spec.Conds, randomCondition(random, users, 0).Cond)
					}
					wantSamePlan(t, table, f.table(), spec)
				}
			})
		}
		callers.Wait()
	}
}

func wantSamePlan(t *testing.T, used, fresh *query.Table, spec query.Spec) {
	t.Helper()
	got, gotErr := used.Plan(spec)
	want, wantErr := fresh.Plan(spec)
	if gotErr != nil || wantErr != nil {
		t.Errorf("%+v gave %v and %v", spec, gotErr, wantErr)
		return
	}
	if got.Explain() != want.Explain() || !reflect.DeepEqual(got.Branches[0].Spans, want.Branches[0].Spans) {
		t.Errorf("%+v\n got: %s\nwant: %s", spec, got.Explain(), want.Explain())
	}
}

func TestValuesThatChangeWhatIsPossibleChangeThePlan(t *testing.T) {
	type seat struct {
		_           struct{} `kv:"entity=seats,index=Row+Number"`
		ID          int      `kv:"key"`
		Owner       int      `kv:"ref=users,unique"`
		Row, Number int
	}
	table := newFixture[seat](t).table()
	many := make([]any, 100)
	for i := range many {
		many[i] = i
	}
	for range 2 {
		wantPlan(t, table, where(is("Owner", query.Eq, 1)), "get by unique index Owner (1 value)")
		wantPlan(t, table, where(is("Owner", query.Eq, 0)), "scan unique index Owner (1 range)")
		wantPlan(t, table, orderBy(where(in("Row", 1, 1)), "Number"), "scan index Row+Number (1 range)")
		wantPlan(t, table, orderBy(where(in("Row", 1, 2)), "Number"), "scan index Row+Number (2 ranges); merge in order")
		wantPlan(t, table, where(in("Row", 1, 2), in("Number", 1, 2)), "scan index Row+Number (4 ranges); merge by key")
		wantPlan(t, table, where(in("Row", many...), in("Number", many...)), "scan index Row+Number (100 ranges); merge by key; filter")
		wantPlan(t, table, where(is("ID", query.Gt, 1), is("ID", query.Lt, 5)), "scan key (1 range)")
		wantPlan(t, table, where(is("ID", query.Gt, 5), is("ID", query.Lt, 1)), "get by key (0 values)")
	}
}

func TestMapKeysLeaveRoomForOtherQueriesToBeRemembered(t *testing.T) {
	type host struct {
		_      struct{} `kv:"entity=hosts"`
		ID     int      `kv:"key"`
		Rack   int      `kv:"index"`
		Labels map[string]string
	}
	f := newFixture[host](t)
	used := f.table()
	for i := range 1100 {
		path := fmt.Sprint("Labels.k", i)
		f.plan(used, where(is(path, query.Eq, "v")))
		f.plan(used, orderBy(where(), path))
	}
	spec := where(is("Rack", query.Eq, 1))
	allocations := func(table *query.Table) float64 { return testing.AllocsPerRun(20, func() { f.plan(table, spec) }) }
	if got, want := allocations(used), allocations(f.table()); got > want {
		t.Errorf("planning takes %v allocations, and %v on a new table", got, want)
	}
}
