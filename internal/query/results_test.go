package query_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/internal/query"
)

// condition is a Cond, and the same test in plain Go.
type condition struct {
	query.Cond
	holds func(user) bool
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomComparison[V cmp.Ordered](random *rand.Rand, field string, get func(user) V, value, other V) condition {
	return pick(random,
		condition{is(field, query.Eq, value), func(u user) bool { return get(u) == value }},
		condition{is(field, query.Ne, value), func(u user) bool { return get(u) != value }},
		condition{is(field, query.Lt, value), func(u user) bool { return get(u) < value }},
		condition{is(field, query.Le, value), func(u user) bool { return get(u) <= value }},
		condition{is(field, query.Gt, value), func(u user) bool { return get(u) > value }},
		condition{is(field, query.Ge, value), func(u user) bool { return get(u) >= value }},
		condition{in(field, value, other), func(u user) bool { return get(u) == value || get(u) == other }},
	)
}

// randomCondition takes its values from two of the users, so that it often matches.
func randomCondition(random *rand.Rand, users []user, depth int) condition {
	if depth > 0 && random.IntN(3) > 0 {
		a := randomCondition(random, users, depth-1)
		b := randomCondition(random, users, depth-1)
		return pick(random,
			condition{and(a.Cond, b.Cond), func(u user) bool { return a.holds(u) && b.holds(u) }},
			condition{or(a.Cond, b.Cond), func(u user) bool { return a.holds(u) || b.holds(u) }},
			condition{not(a.Cond), func(u user) bool { return !a.holds(u) }},
		)
	}
	x := pick(random, users...)
	y := pick(random, users...)
	tag := pick(random, tags...)
	text := pick(random, "red", "fox", "re*", "fo*", "trot") + pick(random, "", " red", " trot", " f*", " hen fox")
	return pick(random,
		randomComparison(random, "ID", func(u user) int { return u.ID }, x.ID, y.ID),
		randomComparison(random, "Age", func(u user) int { return u.Age }, x.Age, y.Age),
		randomComparison(random, "City", func(u user) string { return u.City }, x.City, y.City),
		randomComparison(random, "Email", func(u user) string { return u.Email }, x.Email, y.Email),
		randomComparison(random, "Name", func(u user) string { return u.Name }, x.Name, y.Name),
		randomComparison(random, "Nick", foldedNick, foldedNick(x), foldedNick(y)),
		condition{is("Nick", query.Prefix, x.Nick[:2]), func(u user) bool { return foldedNick(u)[0] == foldedNick(x)[0] }},
		condition{is("Bio", query.Match, text), func(u user) bool { return hasWords(strings.ToLower(u.Bio), text) }},
		condition{is("City", query.Eq, x.City), func(u user) bool { return u.City == x.City }},
		condition{is("City", query.Prefix, x.City[:1]), func(u user) bool { return u.City[0] == x.City[0] }},
		condition{is("Tags", query.Contains, tag), func(u user) bool { return slices.Contains(u.Tags, tag) }},
		condition{is("Score", query.Eq, x.Score), func(u user) bool { return scoreOf(u) == scoreOf(x) }},
		condition{is("Score", query.Lt, x.ID), func(u user) bool { return u.Score != nil && *u.Score < x.ID }},
	)
}

// withAnIndexCondition narrows c so that a partial index can serve it.
func withAnIndexCondition(random *rand.Rand, c condition) condition {
	narrower := pick(random,
		condition{unscored, func(u user) bool { return u.Score == nil }},
		condition{inOslo, func(u user) bool { return u.City == "Oslo" }},
		condition{or(inOslo, taggedA), func(u user) bool { return u.City == "Oslo" || slices.Contains(u.Tags, "a") }},
	)
	return condition{and(c.Cond, narrower.Cond), func(u user) bool { return c.holds(u) && narrower.holds(u) }}
}

func foldedNick(u user) string { return strings.ToLower(u.Nick) }

// scoreOf returns -1 for nil, which sorts first.
func scoreOf(u user) int {
	if u.Score == nil {
		return -1
	}
	return *u.Score
}

// compareUsers orders by the fields, and then by key in the direction of the last.
func compareUsers(a, b user, order []string) int {
	byField := map[string]int{
		"ID":    cmp.Compare(a.ID, b.ID),
		"Age":   cmp.Compare(a.Age, b.Age),
		"City":  cmp.Compare(a.City, b.City),
		"Email": cmp.Compare(a.Email, b.Email),
		"Name":  cmp.Compare(a.Name, b.Name),
		"Nick":  cmp.Compare(foldedNick(a), foldedNick(b)),
		"Score": cmp.Compare(scoreOf(a), scoreOf(b)),
	}
	sign := 1
	for _, field := range order {
		name, descending := strings.CutPrefix(field, "-")
		sign = 1
		if descending {
			sign = -1
		}
		if byField[name] != 0 {
			return sign * byField[name]
		}
	}
	return sign * byField["ID"]
}

func expectedIDs(users []user, holds func(user) bool, order []string) []int {
	matches := slices.DeleteFunc(slices.Clone(users), func(u user) bool { return !holds(u) })
	slices.SortFunc(matches, func(a, b user) int { return compareUsers(a, b, order) })
	var ids []int
	for _, u := range matches {
		ids = append(ids, u.ID)
	}
	return ids
}

func TestAnIndexNeverChangesAResult(t *testing.T) {
	users := someUsers(80)
	f := newFixtureWith(t, moreIndexes, users...)
	tables := []*query.Table{f.table(), onlyMoreIndexes(f), onlyPartialIndexes(f), f.tableWith(nil, true), f.tableWith(nil, false)}
	for _, clearFields := range [][]string{{"ID"}, {"ID", "Age", "Score"}, {"ID", "City", "Tags", "Email"}} {
		tables = append(tables, f.encrypted(clearFields, users).table())
	}
	orders := [][]string{nil, nil, {"-ID"}, {"Age"}, {"-Age"}, {"Email"}, {"-Nick"}, {"Score"}, {"-Score"}, {"City", "Age"}, {"City", "-Age"}}
	orders = append(orders, []string{"-City", "Age"}, []string{"-Name", "Age"}, []string{"Name", "-Age"}, []string{"-Score", "Email"})
	random := rand.New(rand.NewPCG(1, 2))
	var explained strings.Builder
	for range 500 {
		c := randomCondition(random, users, 2)
		if random.IntN(4) == 0 {
			c = withAnIndexCondition(random, c)
		}
		spec := orderBy(where(c.Cond), pick(random, orders...)...)
		want := expectedIDs(users, c.holds, spec.Order)
		part := window(spec, random.IntN(12), random.IntN(12))
		wantPart := want[min(part.Offset, len(want)):min(part.Offset+part.Limit, len(want))]
		unordered := query.Spec{Conds: spec.Conds, AnyOrder: true}
		chunk := pick(random, 1, 7, query.StreamChunk)

		for _, table := range tables {
			plan := f.plan(table, spec)
			explained.WriteString(plan.Explain())
			wantIDs(t, f.list(plan, chunk), want...)
			wantIDs(t, f.list(f.plan(table, part), chunk), wantPart...)
			wantIDs(t, f.listByPages(table, spec, 9), want...)
			inAnyOrder := f.list(f.plan(table, unordered), chunk)
			wantIDs(t, slices.Sorted(slices.Values(inAnyOrder)), slices.Sorted(slices.Values(want))...)
			if all, some := f.count(table, spec), f.count(table, part); all != len(want) || some != len(wantPart) {
				t.Errorf("counted %d and %d, want %d and %d", all, some, len(want), len(wantPart))
			}
			if t.Failed() {
				t.Fatalf("%+v in chunks of %d, planned as %s", part, chunk, plan.Explain())
			}
		}
		f.store.ResetCalls()
	}
	for _, step := range []string{
		"get by key", "get by unique", "City+Age", "index Tags", "index Nick", "intersect", " + ", "merge", "backwards", "sort",
		"City+-Age", "-Name+Age", "Tags+-Score", "-Tags+Age", "-Score+Email",
		"where Score", "where City", "where Age", "where (", "where not",
	} {
		if !strings.Contains(explained.String(), step) {
			t.Errorf("no plan had %q", step)
		}
	}
}

// With a limit, a merge reads about a thousand entries of a range at a time, and
// scans records in between. This range is wider than that.
func TestAMergeThatAlternatesWithAScanGivesEachResultOnce(t *testing.T) {
	users := someUsers(3000)
	f := newFixture(t, users...)
	for _, order := range [][]string{nil, {"-ID"}} {
		spec := orderBy(where(adult), order...)
		want := expectedIDs(users, func(u user) bool { return u.Age >= 18 }, order)
		wantIDs(t, f.list(f.plan(f.table(), window(spec, 3, 200)), 16), want[3:203]...)
		wantIDs(t, f.listByPages(f.table(), spec, 60), want...)
	}
}
