package query_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

type order struct {
	_       struct{} `kv:"entity=orders,index=Shop+Created,index=Tags+-Total,unique=Shop+Number"`
	ID      int      `kv:"key"`
	Status  string   `kv:"index"`
	User    int      `kv:"index"`
	Ref     string   `kv:"unique"`
	Created int      `kv:"index"`
	Tags    []string `kv:"index"`
	Total   int      `kv:"index"`
	Shop    int
	Number  *int
}

// skewedOrders returns orders of which nearly all are paid, and half are those of user 0.
// Each other user has five, and three orders share each time.
func skewedOrders(n int) []order {
	orders := make([]order, n)
	for i := range orders {
		id := i + 1
		o := order{ID: id, Status: "paid", Ref: fmt.Sprint("r", id), Created: id * 7 % n / 3, Total: id * 31 % 997, Shop: id % 5}
		o.Tags = []string{"all", fmt.Sprint("t", id%3)}
		if id%2 == 0 {
			o.User = 1 + id/2%(n/10)
		}
		if id%(n/10) == 1 {
			o.Status = "held"
			o.Tags = append(o.Tags, "rare")
		}
		if id%7 != 0 {
			o.Number = new(id / 5)
		}
		orders[i] = o
	}
	return orders
}

// meter counts requests, and the entries and records that they ask for or give.
type meter struct {
	txn.Reader
	requests, entries int
}

func (m *meter) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	m.requests++
	m.entries += len(keys)
	return m.Reader.Get(ctx, keys, visit)
}

func (m *meter) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	m.requests++
	return m.Reader.Scan(ctx, ranges, func(i int, e stores.Entry) (bool, error) {
		m.entries++
		return visit(i, e)
	})
}

func eq(field string, value any) query.Cond { return is(field, query.Eq, value) }
func tagged(tag string) query.Cond          { return is("Tags", query.Contains, tag) }

func first20(spec query.Spec, fields ...string) query.Spec {
	return window(orderBy(spec, fields...), 0, 20)
}

func series[V any](n int, at func(int) V) []V {
	values := make([]V, n)
	for i := range values {
		values[i] = at(i)
	}
	return values
}

func TestCommonQueriesReadLittleOfSkewedDataInAnyOrderOfIndexesAndConditions(t *testing.T) {
	f := newFixture(t, skewedOrders(10000)...)
	reversed := slices.Clone(f.indexes)
	slices.Reverse(reversed)
	paid, held := eq("Status", "paid"), eq("Status", "held")
	manyValues := series(10000, func(i int) any { return i })
	pairs := series(1000, func(i int) query.Cond { return and(eq("Shop", i%5), eq("Created", i)) })
	paidUsers := series(100, func(i int) query.Cond { return and(paid, eq("User", i+1)) })
	for _, test := range []struct {
		name              string
		spec              query.Spec
		plan              string
		entries, requests int
	}{
		{"a value and a range of keys", first20(where(paid, is("ID", query.Gt, 9000))), "scan index Status (1 range); limit", 40, 2},
		{"a value and an Or of lookups", where(paid, or(eq("Ref", "r7"), eq("ID", 9))), "get by key (1 value)", 4, 2},
		{"a value and an Or of rare values", where(paid, or(eq("User", 7), tagged("rare"))), "or if shorter", 450, 20},
		{"two shops by time", first20(where(in("Shop", 1, 2)), "-Created"), "Shop+Created backwards (2 ranges); merge in order", 60, 2},
		{"two tags by total", first20(where(or(tagged("t1"), tagged("t2"))), "-Total"), "merge in order", 100, 3},
		{"ties by key", first20(where(), "-Created", "ID"), "index Created backwards; sort ties by", 64, 2},
		{"ties by a field", first20(where(), "Total", "Created"), "index Total; sort ties by", 64, 2},
		{"two shops with ties", first20(where(in("Shop", 1, 2)), "-Created", "ID"), "merge in order; sort ties by", 100, 2},
		{"a rare user", where(paid, eq("User", 7)), "intersect", 160, 3},
		{"a rare status", where(held, eq("User", 0)), "intersect", 160, 3},
		{"a rare tag", where(tagged("all"), tagged("rare")), "intersect index Tags (2 values)", 160, 3},
		{"two common values", first20(where(paid, eq("User", 0))), "intersect", 120, 4},
		{"a common value and a short range", first20(where(paid, is("Created", query.Lt, 5))), "or if shorter", 120, 5},
		{"a rare value and a long range", where(held, is("Created", query.Gt, 5)), "or if shorter", 30, 3},
		{"a rare user in a shop by time", first20(where(eq("Shop", 2), eq("User", 7)), "-Created"), "or if shorter", 80, 4},
		{"a common value by time", first20(where(paid), "-Created"), "or if many match", 600, 6},
		{"a common value with ties", first20(where(paid), "-Created", "ID"), "or if many match", 600, 6},
		{"a range with one large tie", first20(where(is("Total", query.Lt, 100)), "-Status", "Ref"), "or if many match", 4200, 25},
		{"a rare value by time", first20(where(held), "-Created"), "or if many match", 30, 3},
		{"many keys and a rare value", where(in("ID", manyValues...), held), "or if shorter", 30, 3},
		{"many values and a rare one", where(in("Created", manyValues...), held), "or if shorter", 100, 5},
		{"many values with a limit", first20(where(in("Total", manyValues...))), "merge by key", 1100, 2},
		{"many values", where(in("Total", manyValues...)), "merge by key", 20000, 25},
		{"many operands with a common value", where(or(paidUsers...)), "scan index User (100 ranges)", 1000, 2},
		{"many operands", where(or(pairs...)), "scan index Shop+Created (1000 ranges)", 1300, 2},
	} {
		t.Run(test.name, func(t *testing.T) {
			want := f.list(f.plan(f.tableWith(nil, true), test.spec), query.BulkChunk)
			if len(want) == 0 {
				t.Fatal("nothing matches")
			}
			for _, table := range []*query.Table{f.table(), f.tableWith(reversed, true)} {
				for range 2 {
					slices.Reverse(test.spec.Conds)
					plan := f.plan(table, test.spec)
					m := &meter{Reader: f.store}
					got, err := newCursor(plan, query.BulkChunk).List(t.Context(), m)
					ok(t, err)
					if !slices.Equal(got, want) {
						t.Fatalf("%s gave other results than a scan", plan.Explain())
					}
					if m.entries > test.entries || m.requests > test.requests || !strings.Contains(plan.Explain(), test.plan) {
						t.Errorf("%s read %d entries in %d requests", plan.Explain(), m.entries, m.requests)
					}
				}
			}
			f.store.ResetCalls()
		})
	}
}

func TestALoopOverOneResultStopsAnOrderedScanAtIt(t *testing.T) {
	f := newFixture(t, skewedOrders(3000)...)
	spec := window(orderBy(where(eq("Status", "paid")), "-Created"), 0, 1)
	m := &meter{Reader: f.store}
	got, err := newCursor(f.plan(f.table(), spec), query.StreamChunk).Next(t.Context(), m)
	ok(t, err)
	wantIDs(t, got, f.list(f.plan(f.tableWith(nil, true), spec), query.BulkChunk)...)
	if m.entries > 600 {
		t.Errorf("it read %d entries", m.entries)
	}
}

func TestALaterPageCostsAsLittleAsTheFirst(t *testing.T) {
	f := newFixture(t, skewedOrders(3000)...)
	for _, spec := range []query.Spec{
		orderBy(where(in("Shop", 1, 2)), "-Created"),
		orderBy(where(in("Shop", 1, 2)), "-Created", "ID"),
		orderBy(where(), "Total", "-Created"),
		where(eq("Status", "paid"), eq("User", 0)),
		where(in("Status", "paid", "held"), is("ID", query.Gt, 100)),
	} {
		before := newCursor(f.plan(f.table(), window(spec, 1000, 1)), query.BulkChunk)
		before.TrackPositions = true
		_, err := before.List(t.Context(), f.store)
		ok(t, err)
		plan := f.plan(f.table(), window(spec, 0, 20))
		ok(t, plan.StartAfter(plan.PageCursor(before.Positions()[0])))
		m := &meter{Reader: f.store}
		got, err := newCursor(plan, query.BulkChunk).List(t.Context(), m)
		ok(t, err)
		wantIDs(t, got, f.list(f.plan(f.tableWith(nil, true), window(spec, 1001, 20)), query.BulkChunk)...)
		if m.entries > 120 {
			t.Errorf("%s read %d entries", plan.Explain(), m.entries)
		}
	}
}

func randomOrderCond(random *rand.Rand, n, depth int) query.Cond {
	if depth > 0 && random.IntN(4) == 0 {
		return or(series(pick(random, 2, 2, 3, 20), func(int) query.Cond {
			return and(series(1+random.IntN(2), func(int) query.Cond { return randomOrderCond(random, n, 0) })...)
		})...)
	}
	compare := pick(random, query.Lt, query.Ge, query.Ne)
	return pick(random,
		eq("Status", pick(random, "paid", "paid", "held")),
		eq("User", pick(random, 0, 0, random.IntN(n/10))),
		eq("Shop", random.IntN(5)),
		in("Shop", random.IntN(5), random.IntN(5), 1),
		in("Shop", 0, 2),
		eq("Ref", fmt.Sprint("r", random.IntN(n))),
		tagged(pick(random, "all", "t0", "t1", "rare")),
		or(tagged(pick(random, "all", "rare")), tagged("t1")),
		is("ID", compare, random.IntN(n)),
		is("Created", compare, random.IntN(n/3)),
		is("Total", compare, random.IntN(997)),
		in(pick(random, "ID", "Total", "User"), series(200, func(int) any { return random.IntN(n) })...),
	)
}

// The table is large enough for a cursor to change its plan, before and after its first results.
func TestEveryPlanForSkewedDataGivesWhatAScanDoes(t *testing.T) {
	const n = 1200
	f := newFixture(t, skewedOrders(n)...)
	orders := [][]string{nil, nil, {"-ID"}, {"Created"}, {"-Created"}, {"-Created", "ID"}, {"Created", "-Total"}, {"-Total"}, {"Total"}}
	orders = append(orders, []string{"Number"}, []string{"-Number"}, []string{"Number", "-Ref"}, []string{"Shop", "-Created"}, []string{"User", "Created"})
	orders = append(orders, []string{"-Status", "Total"}, []string{"Total", "-ID"})
	random := rand.New(rand.NewPCG(5, 6))
	table, scan := f.table(), f.tableWith(nil, true)
	for range 300 {
		conds := series(random.IntN(4), func(int) query.Cond { return randomOrderCond(random, n, 1) })
		spec := orderBy(where(conds...), pick(random, orders...)...)
		want := f.list(f.plan(scan, spec), query.BulkChunk)
		part := window(spec, pick(random, 0, 0, 3, 70), pick(random, 1, 20, 150))
		wantPart := want[min(part.Offset, len(want)):min(part.Offset+part.Limit, len(want))]
		chunk := pick(random, 5, query.StreamChunk)

		wantIDs(t, f.list(f.plan(table, spec), chunk), want...)
		wantIDs(t, f.list(f.plan(table, part), chunk), wantPart...)
		wantIDs(t, byChunks(f, f.plan(table, part), chunk), wantPart...)
		wantIDs(t, f.listByPages(table, spec, 5+len(want)/4), want...)
		inAnyOrder := byChunks(f, f.plan(table, query.Spec{Conds: conds, AnyOrder: true}), query.StreamChunk)
		wantIDs(t, slices.Sorted(slices.Values(inAnyOrder)), slices.Sorted(slices.Values(want))...)
		if all, some := f.count(table, spec), f.count(table, part); all != len(want) || some != len(wantPart) {
			t.Errorf("counted %d and %d, want %d and %d", all, some, len(want), len(wantPart))
		}
		if t.Failed() {
			t.Fatalf("in chunks of %d, planned as %s", chunk, f.plan(table, part).Explain())
		}
		f.store.ResetCalls()
	}
}

// byChunks runs a plan as an iterator does.
func byChunks(f *fixture[order], plan *query.Plan, chunk int) (ids []int) {
	for cursor := newCursor(plan, chunk); !cursor.Done(); {
		more, err := cursor.Next(f.t.Context(), f.store)
		ok(f.t, err)
		ids = append(ids, more...)
	}
	return ids
}

func TestManyNegationsOnOneFieldBecomeOneSetOfRanges(t *testing.T) {
	f := newFixture(t, skewedOrders(30)...)
	conds := series(20000, func(i int) query.Cond { return is("ID", query.Ne, i+4) })
	plan := f.plan(f.table(), where(conds...))
	if len(plan.Predicates) != 1 {
		t.Errorf("there are %d predicates", len(plan.Predicates))
	}
	wantIDs(t, f.list(plan, 8), 1, 2, 3)
}
