package core_test

import (
	"testing"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

func TestAZeroKeyIsGeneratedAboveTheExplicitOnes(t *testing.T) {
	eachForm(t, func(f *fixture, value func(user) core.Value) {
		want(f.T, f.put(value(user{ID: 7, Email: "a"})), nil)
		want(f.T, f.put(value(user{Email: "b"})), nil)
		f.holds(user{ID: 7, Email: "a", Version: 1}, user{ID: 8, Email: "b", Version: 1})
	})
}

func TestAWriteMustHaveTheStoredVersion(t *testing.T) {
	eachForm(t, func(f *fixture, value func(user) core.Value) {
		want(f.T, f.put(value(user{ID: 1, Version: 1})), errs.ErrConflict)
		want(f.T, f.put(value(user{ID: 1})), nil)
		want(f.T, f.put(value(user{ID: 1, Email: "stale"})), errs.ErrConflict)
		want(f.T, f.put(value(user{ID: 1, Email: "a", Version: 1})), nil)
		f.holds(user{ID: 1, Email: "a", Version: 2})
	})
}

func TestEachRuleForVersions(t *testing.T) {
	stored := user{ID: 1, Email: "old", Version: 5}
	for name, c := range map[string]struct {
		rule  core.VersionRule
		value user
		want  int
	}{
		"raise":                  {core.RaiseVersion, user{ID: 1, Version: 9}, 6},
		"keep":                   {core.KeepVersion, user{ID: 1, Version: 2}, 2},
		"keep a later one":       {core.KeepVersionIfLater, user{ID: 1, Version: 9}, 9},
		"raise an equal one":     {core.KeepVersionIfLater, user{ID: 1, Version: 5}, 6},
		"raise a negative one":   {core.KeepVersionIfLater, user{ID: 1, Version: -1}, 6},
		"keep an unchanged user": {core.KeepVersionIfLater, stored, 5},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			want(t, f.write(&core.Mutation{Value: f.document(stored), Version: core.KeepVersion}), nil)
			want(t, f.write(&core.Mutation{Value: f.document(c.value), Version: c.rule}), nil)
			f.holds(user{ID: 1, Email: c.value.Email, Version: c.want})
		})
	}
}

func TestNoRecordRefusesAKeyThatIsTaken(t *testing.T) {
	eachForm(t, func(f *fixture, value func(user) core.Value) {
		want(f.T, f.write(&core.Mutation{Value: value(user{ID: 1, Email: "a"}), Expect: core.NoRecord}), nil)
		want(f.T, f.write(&core.Mutation{Value: value(user{ID: 1, Email: "b"}), Expect: core.NoRecord}), errs.ErrExists)
		f.holds(user{ID: 1, Email: "a", Version: 1})
	})
}

func TestNoOtherRecordLeavesAnEqualOneAlone(t *testing.T) {
	f := newFixture(t)
	want(t, f.put(f.document(user{ID: 1, Email: "a"})), nil)
	same := &core.Mutation{Value: core.Struct(mem.Of(&user{ID: 1, Email: "a", Version: 1})), Expect: core.NoOtherRecord}
	other := &core.Mutation{Value: core.Struct(mem.Of(&user{ID: 1, Email: "b", Version: 1})), Expect: core.NoOtherRecord}
	want(t, f.write(same), nil)
	want(t, f.write(other), errs.ErrExists)
	if !same.Unchanged {
		t.Error("the equal record is not marked as unchanged")
	}
	f.holds(user{ID: 1, Email: "a", Version: 1})
}

func TestRecordsOfOneWriteMaySwapUniqueValuesButNotShareOne(t *testing.T) {
	eachForm(t, func(f *fixture, value func(user) core.Value) {
		want(f.T, f.put(value(user{ID: 1, Email: "a"}), value(user{ID: 2, Email: "b"})), nil)
		want(f.T, f.put(value(user{ID: 1, Email: "b", Version: 1}), value(user{ID: 2, Email: "a", Version: 1})), nil)
		want(f.T, f.put(value(user{ID: 3, Email: "c"}), value(user{ID: 4, Email: "c"})), errs.ErrExists)
		f.holds(user{ID: 1, Email: "b", Version: 2}, user{ID: 2, Email: "a", Version: 2})
	})
}

func TestARecordThatIsWrittenTwiceKeepsOnlyItsLastUniqueValue(t *testing.T) {
	eachForm(t, func(f *fixture, value func(user) core.Value) {
		want(f.T, f.put(value(user{ID: 1, Email: "a"}), value(user{ID: 1, Email: "b", Version: 1})), nil)
		f.holds(user{ID: 1, Email: "b", Version: 2})
	})
}

func TestADamagedRecordWithAVersionIsReplacedOnlyOnRequest(t *testing.T) {
	eachForm(t, func(f *fixture, value func(user) core.Value) {
		want(f.T, f.put(value(user{ID: 1, Email: "a"})), nil)
		f.damage(1)
		want(f.T, f.put(value(user{ID: 1, Email: "b", Version: 1})), errs.ErrCorrupt)
		want(f.T, f.write(&core.Mutation{Value: value(user{ID: 1, Email: "b", Version: 4}), Expect: core.EvenDamaged}), nil)
		f.holds(user{ID: 1, Email: "b", Version: 5})
	})
}

func TestDeletingADamagedRecordRemovesItsIndexEntries(t *testing.T) {
	f := newFixture(t)
	want(t, f.put(f.document(user{ID: 1, Email: "a"})), nil)
	f.damage(1)
	want(t, f.write(&core.Mutation{Key: key(1)}), nil)
	f.holds()
}

func TestReferencesAreEnforcedAtTheEndOfTheTransaction(t *testing.T) {
	eachForm(t, func(f *fixture, value func(user) core.Value) {
		want(f.T, f.put(value(user{ID: 1, Email: "a", Boss: 2})), errs.ErrInvalid)
		want(f.T, f.put(value(user{ID: 1, Email: "a", Boss: 2}), value(user{ID: 2, Email: "b"})), nil)
		want(f.T, f.write(&core.Mutation{Key: key(2)}), nil)
		f.holds(user{ID: 1, Email: "a", Version: 2})
	})
}

func TestAFailedWriteRestoresTheStruct(t *testing.T) {
	f := newFixture(t)
	u := user{Email: "a", Boss: 99}
	want(t, f.users.Put(t.Context(), []mem.Pointer{mem.Of(&u)}, nil, false), errs.ErrInvalid)
	if u != (user{Email: "a", Boss: 99}) {
		t.Errorf("the struct is %+v", u)
	}
}

func TestAStagedHandleWritesToItsOwnSpace(t *testing.T) {
	f := newFixture(t)
	ctx := t.Context()
	staged := *f.schema
	staged.Space = "users$stage"
	m := &core.Mutation{Entity: f.db.Schemas.Staged(&staged), Key: key(1), Value: f.document(user{ID: 1}), Expect: core.NoRecord}
	want(t, f.db.Run(ctx, func(tx *core.Tx) error { return tx.Apply(ctx, m) }), nil)
	for space, records := range map[string]int{"users$stage": 1, "users": 0} {
		if got := must(f.store.Count(ctx, stores.Range{Space: space})); got != records {
			t.Errorf("%s has %d records", space, got)
		}
	}
}

func TestDamageThatTheStoreReportsIsNotTakenForADamagedRecord(t *testing.T) {
	f := newFixture(t)
	want(t, f.put(f.document(user{ID: 1, Email: "a"})), nil)
	f.store.On(mock.Get).Fail(errs.ErrCorrupt)
	want(t, f.write(&core.Mutation{Key: key(1)}), errs.ErrCorrupt)
	f.holds(user{ID: 1, Email: "a", Version: 1})
}

func TestTheCounterPassesTheKeysOfEveryCallOfAssignKeys(t *testing.T) {
	f := newFixture(t)
	want(t, f.put(f.document(user{Email: "a"})), nil)
	// Key 8 lies in the block that is now reserved, so only 9000 can move the counter.
	want(t, f.put(f.document(user{ID: 9000, Email: "c"}), f.document(user{ID: 8, Email: "d"})), nil)
	if counter := must(f.db.Counters.Stored(t.Context(), "users")); counter < 9000 {
		t.Errorf("the counter is at %d", counter)
	}
}
