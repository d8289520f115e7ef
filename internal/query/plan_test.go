package query_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/query"
)

var (
	inOslo = is("City", query.Eq, "Oslo")
	adult  = is("Age", query.Ge, 18)
)

func wantPlan(t *testing.T, table *query.Table, spec query.Spec, want string) {
	t.Helper()
	plan, err := table.Plan(spec)
	ok(t, err)
	if _, got, _ := strings.Cut(plan.Explain(), ": "); got != want {
		t.Errorf("%+v\n got: %s\nwant: %s", spec, got, want)
	}
}

func TestThePlannerPrefersALookupThenValuesThenARangeThenAnOrder(t *testing.T) {
	table := newFixture[user](t).table()
	wantPlan(t, table, where(inOslo, is("ID", query.Eq, 1)), "get by key (1 value); filter")
	wantPlan(t, table, where(inOslo, is("Email", query.Eq, "x")), "get by unique index Email (1 value); filter")
	wantPlan(t, table, where(inOslo, is("Age", query.Eq, 30)), "scan index City+Age (1 range)")
	wantPlan(t, table, where(inOslo, is("ID", query.Gt, 5)), "scan index City (1 range)")
	wantPlan(t, table, where(inOslo, adult), "scan index City+Age (1 range); merge by key")
	wantPlan(t, table, orderBy(where(adult), "Email"), "scan index Age (1 range); sort by Email, key")
	wantPlan(t, table, orderBy(where(is("Name", query.Eq, "x")), "Email"), "scan all of unique index Email; filter")
	wantPlan(t, table, where(is("Name", query.Eq, "x")), "scan all records; filter")
}

func TestAScanThatGivesTheOrderNeedsNoSort(t *testing.T) {
	table := newFixture[user](t).table()
	wantPlan(t, table, orderBy(where(), "-ID"), "scan all records backwards")
	wantPlan(t, table, window(orderBy(where(inOslo), "-Age"), 5, 20), "scan index City+Age backwards (1 range); skip 5; limit 20")
	wantPlan(t, table, orderBy(where(inOslo), "-City", "Age"), "scan index City+Age (1 range)")
	wantPlan(t, table, orderBy(where(), "Age", "ID", "Name"), "scan all of index Age")
	wantPlan(t, table, orderBy(where(), "City", "-Age"), "scan all records; sort by City, -Age, key")
}

func TestConditionsOnOneFieldBecomeOneSetOfRanges(t *testing.T) {
	table := newFixture[user](t).table()
	wantPlan(t, table, where(is("ID", query.Gt, 1), and(is("ID", query.Lt, 9))), "scan key (1 range)")
	wantPlan(t, table, where(or(is("ID", query.Eq, 1), in("ID", 1, 2, 3))), "get by key (3 values)")
	wantPlan(t, table, where(is("ID", query.Gt, 1), not(in("ID", 4, 7))), "scan key (3 ranges)")
	wantPlan(t, table, where(is("ID", query.Eq, 1), is("ID", query.Eq, 2)), "get by key (0 values)")
	wantPlan(t, table, where(in("City", "a", "b"), in("Age", 1, 2, 3)), "scan index City+Age (6 ranges); merge by key")
}

func TestAnOrUsesIndexesOnlyIfEveryOperandHasOne(t *testing.T) {
	table := newFixture[user](t).table()
	wantPlan(t, table, where(or(inOslo, is("Email", query.Eq, "x"))),
		"scan index City (1 range) + get by unique index Email (1 value); merge by key")
	wantPlan(t, table, where(or(inOslo, is("Name", query.Eq, "x"))), "scan all records; filter")
	wantPlan(t, table, where(or()), "get by key (0 values)")
}

func TestAnIndexIsNotUsedWhereItWouldMissRecordsOrSaveNothing(t *testing.T) {
	f := newFixture[user](t)
	wantPlan(t, f.table(), where(is("City", query.Ne, "Oslo")), "scan all records; filter")
	wantPlan(t, f.table(), where(is("Tags", query.Contains, "a")), "scan index Tags (1 range)")
	wantPlan(t, f.table(), where(not(is("Tags", query.Contains, "a"))), "scan all records; filter")
	for _, x := range f.indexes {
		x.Building = true
	}
	wantPlan(t, f.table(), where(inOslo), "scan all records; filter")
}

func TestNilInAUniqueIndexIsScannedSinceItMayRepeat(t *testing.T) {
	table := newFixture[user](t).table()
	wantPlan(t, table, where(is("Score", query.Eq, 1)), "get by unique index Score (1 value)")
	wantPlan(t, table, where(is("Score", query.Eq, nil)), "scan unique index Score (1 range)")
}

func TestAStoreWithoutOrderGetsByKeyOrScansEverything(t *testing.T) {
	table := newFixture[user](t).tableWith(nil, false)
	wantPlan(t, table, where(in("ID", 1, 2)), "get by key (2 values)")
	wantPlan(t, table, where(is("ID", query.Gt, 1)), "scan all records; filter; sort by key")
	wantPlan(t, table, query.Spec{AnyOrder: true}, "scan all records")
}

func TestTheLeadingFieldsOfAStructKeyNarrowAScan(t *testing.T) {
	type lineKey struct{ Order, Line int }
	type line struct {
		_   struct{} `kv:"entity=lines"`
		Key lineKey  `kv:"key"`
	}
	table := newFixture[line](t).table()
	wantPlan(t, table, where(is("Key", query.Eq, lineKey{1, 2})), "get by key (1 value)")
	wantPlan(t, table, where(is("Key.Order", query.Eq, 1), is("Key.Line", query.Eq, 2)), "get by key (1 value)")
	wantPlan(t, table, orderBy(where(is("Key.Order", query.Eq, 1)), "-Key.Line"), "scan key backwards (1 range)")
	wantPlan(t, table, where(is("Key.Line", query.Eq, 2)), "scan all records; filter")
}

func TestAQueryThatMakesNoSenseIsRefusedWithItsCause(t *testing.T) {
	table := newFixture[user](t).table()
	for want, spec := range map[string]query.Spec{
		"Surname":                      where(is("Surname", query.Eq, "x")),
		"field Age: cannot compare it": where(is("Age", query.Eq, 1.5)),
		"field Age: it is never nil":   where(is("Age", query.Eq, nil)),
		"Lt needs a value, not nil":    where(is("Score", query.Lt, nil)),
		"Prefix needs a string":        where(is("Age", query.Prefix, 1)),
		"Contains needs a list":        where(not(is("City", query.Contains, "x"))),
		"use Contains for an element":  where(or(inOslo, is("Tags", query.Eq, "a"))),
		"the zero Cond":                where(query.Cond{}),
		"field Tags: cannot order":     orderBy(where(), "Tags"),
		"cannot be negative":           window(where(), -1, 1),
	} {
		if _, err := table.Plan(spec); !errors.Is(err, errs.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want ErrInvalid with %q", err, want)
		}
	}
	deep := inOslo
	for range 1001 {
		deep = not(deep)
	}
	if _, err := table.Plan(where(deep)); !errors.Is(err, errs.ErrTooLarge) {
		t.Errorf("1,001 levels gave %v", err)
	}
}

func TestAConditionIsVacuousIfItHoldsWithoutTestingAField(t *testing.T) {
	for _, c := range []query.Cond{and(), and(and()), or(inOslo, and())} {
		if !c.Vacuous() {
			t.Errorf("%v is not vacuous", c)
		}
	}
	for _, c := range []query.Cond{inOslo, or(), and(and(), inOslo), not(and())} {
		if c.Vacuous() {
			t.Errorf("%v is vacuous", c)
		}
	}
}
