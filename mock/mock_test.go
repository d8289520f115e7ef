package mock_test

import (
	"context"
	"errors"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/storetest"
)

var errBroken = errors.New("broken")

var catalogCheck = stores.Check{Kind: stores.Absent, Space: "$catalog", Key: []byte("k")}

// save writes a key as the mapper does, with a check on the catalog.
func save(ctx context.Context, s *mock.Store, space string) error {
	return s.Commit(ctx, &stores.Batch{Checks: []stores.Check{catalogCheck}, Writes: []stores.Write{{Space: space, Key: []byte("k")}}})
}

func get(ctx context.Context, s *mock.Store, spaces ...string) error {
	var keys []stores.Key
	for _, space := range spaces {
		keys = append(keys, stores.Key{Space: space, Bytes: []byte("k")})
	}
	return s.Get(ctx, keys, func(int, stores.Entry) error { return nil })
}

func callEach(ctx context.Context, s *mock.Store) map[mock.Op]error {
	errs := map[mock.Op]error{mock.Commit: save(ctx, s, "users")}
	errs[mock.Get] = get(ctx, s, "users", "addresses", "users")
	_, errs[mock.Scan] = s.Scan(ctx, []stores.Range{{Space: "users$1"}, {Space: "users$1"}}, func(int, stores.Entry) (bool, error) { return true, nil })
	_, errs[mock.Count] = s.Count(ctx, stores.Range{Space: "users"})
	_, errs[mock.Spaces] = s.Spaces(ctx)
	errs[mock.DropSpace] = s.DropSpace(ctx, "users")
	return errs
}

func saved(t *testing.T, s *mock.Store) bool {
	t.Helper()
	n, err := s.Count(t.Context(), stores.Range{Space: "users"})
	wantError(t, err, nil)
	return n == 1
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestConformance(t *testing.T) {
	storetest.Run(t, func(*testing.T) stores.Store { return mock.NewStore() })
}

func TestShardedConformance(t *testing.T) {
	storetest.Run(t, func(*testing.T) stores.Store { return mock.NewShardedStore() })
}

func TestShardedStoreScansOutOfKeyOrder(t *testing.T) {
	s := mock.NewShardedStore().Reopen()
	if c := s.Capabilities(); c.Ordered || c.Atomic || c.Owned {
		t.Fatalf("got capabilities %+v", c)
	}
	for _, key := range "abcdef" {
		if err := s.Commit(t.Context(), &stores.Batch{Writes: []stores.Write{{Space: "s", Key: []byte{byte(key)}}}}); err != nil {
			t.Fatal(err)
		}
	}
	var keys []byte
	_, err := s.Scan(t.Context(), []stores.Range{{Space: "s"}}, func(_ int, e stores.Entry) (bool, error) {
		keys = append(keys, e.Key...)
		return true, nil
	})
	if err != nil || len(keys) != 6 || string(keys) == "abcdef" || string(keys) == "fedcba" {
		t.Fatalf("got keys %q and error %v", keys, err)
	}
}

func TestCallsAreLogged(t *testing.T) {
	s := mock.NewStore()
	callEach(t.Context(), s)
	equal(t, "log", s.Calls().String(), "commit users 1; get addresses,users 3; scan users$1 2; count users 1; spaces; drop users")
	equal(t, "commit", s.Calls()[0], mock.Call{Op: mock.Commit, Spaces: []string{"$catalog", "users"}, Keys: 1})

	s.ResetCalls()
	wantError(t, errors.Join(get(t.Context(), s, "$counters"), get(t.Context(), s, "users"), save(t.Context(), s, "users")), nil)
	equal(t, "gets", s.Calls().Count(mock.Get), 1)
	equal(t, "whole log", s.AllCalls().String(), "get $counters 1; get users 1; commit users 1")
}

func TestFaultStrikesOnlyItsOperation(t *testing.T) {
	for op := range callEach(t.Context(), mock.NewStore()) {
		s := mock.NewStore()
		s.On(op).Always().Fail(errBroken)
		for called, err := range callEach(t.Context(), s) {
			equal(t, "a fault on "+string(op)+" strikes "+string(called), errors.Is(err, errBroken), called == op)
		}
	}
	s := mock.NewStore()
	s.On().Always().FailAfter(nil)
	for op, err := range callEach(t.Context(), s) {
		wantError(t, err, mock.ErrInjected)
		equal(t, string(op)+" has an unknown outcome", errors.Is(err, stores.ErrUnknownOutcome), op == mock.Commit)
	}
}

func TestRulesChooseCalls(t *testing.T) {
	spaces := []string{"$counters", "users", "users2", "users$1", "users"}
	for name, c := range map[string]struct {
		arrange func(mock.Rule)
		want    string // x for each commit that fails
	}{
		"once":              {func(r mock.Rule) { r.Fail(nil) }, ".x..."},
		"times":             {func(r mock.Rule) { r.Times(2).Fail(nil) }, ".xx.."},
		"nth":               {func(r mock.Rule) { r.Nth(3).Fail(nil) }, "...x."},
		"from the nth":      {func(r mock.Rule) { r.Nth(2).Always().Fail(nil) }, "..xxx"},
		"one entity":        {func(r mock.Rule) { r.In("users").Always().Fail(nil) }, ".x.xx"},
		"one index":         {func(r mock.Rule) { r.In("users$1").Always().Fail(nil) }, "...x."},
		"with bookkeeping":  {func(r mock.Rule) { r.WithBookkeeping().Fail(nil) }, "x...."},
		"named bookkeeping": {func(r mock.Rule) { r.In("$counters").Always().Fail(nil) }, "x...."},
		"errors take turns": {func(r mock.Rule) { r.Fail(nil); r.Conflict() }, ".xx.."},
		"each counts alone": {func(r mock.Rule) { r.Fail(nil); r.Nth(3).Fail(nil) }, ".x.x."},
		"removed":           {func(r mock.Rule) { r.Always().Fail(nil).Remove() }, "....."},
	} {
		s := mock.NewStore()
		c.arrange(s.On(mock.Commit))
		got := []byte(".....")
		for i, space := range spaces {
			if save(t.Context(), s, space) != nil {
				got[i] = 'x'
			}
		}
		equal(t, name, string(got), c.want)
	}
}

func TestFailedCommitHasNoEffect(t *testing.T) {
	s := mock.NewStore()
	s.On(mock.Commit).Fail(errBroken)
	equal(t, "error", save(t.Context(), s, "users"), errBroken)
	equal(t, "saved", saved(t, s), false)
}

func TestACommitWithoutWritesHasNoUnknownOutcome(t *testing.T) {
	s := mock.NewStore()
	s.On(mock.Commit).FailAfter(errBroken)
	err := s.Commit(t.Context(), &stores.Batch{Checks: []stores.Check{{Kind: stores.Absent, Space: "users", Key: []byte("k")}}})
	wantError(t, err, errBroken)
	equal(t, "unknown", errors.Is(err, stores.ErrUnknownOutcome), false)
}

func TestFailAfterWaitsForACommitThatTakesEffect(t *testing.T) {
	s := mock.NewStore()
	fault := s.On(mock.Commit).FailAfter(errBroken)
	refused := &stores.Batch{Checks: []stores.Check{{Kind: stores.Present, Space: "users", Key: []byte("k")}}}
	wantError(t, s.Commit(t.Context(), refused), stores.ErrConflict)
	equal(t, "struck", fault.Struck(), 0)

	err := save(t.Context(), s, "users")
	wantError(t, err, errBroken)
	wantError(t, err, stores.ErrUnknownOutcome)
	equal(t, "saved", saved(t, s), true)
	equal(t, "struck", fault.Struck(), 1)
}

func TestConflictBlamesWhatWasRead(t *testing.T) {
	checks := []stores.Check{
		{Kind: stores.Unchanged, Space: "$catalog"}, {Kind: stores.Absent, Space: "users"}, {Kind: stores.Unchanged, Space: "users"},
	}
	writes := []stores.Write{{Space: "users", Key: []byte("k")}}
	s := mock.NewStore()
	s.On().Always().Conflict()
	for last := range checks {
		err := s.Commit(t.Context(), &stores.Batch{Checks: checks[:last+1], Writes: writes})
		equal[error](t, "error", err, &stores.CheckError{Index: last})
	}
	equal(t, "saved", saved(t, s), false)
	wantError(t, s.Commit(t.Context(), &stores.Batch{Writes: writes}), nil)
}

func TestDelaysFallOnEitherSideOfTheEffect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := mock.NewStore()
		s.On(mock.Commit).Delay(2 * time.Hour)
		s.On(mock.Commit).DelayAfter(2 * time.Hour)
		start := time.Now()
		done := make(chan error, 1)
		go func() { done <- save(t.Context(), s, "users") }()

		time.Sleep(time.Hour)
		equal(t, "saved after an hour", saved(t, s), false)
		time.Sleep(2 * time.Hour)
		equal(t, "saved after three hours", saved(t, s), true)
		wantError(t, s.Close(), nil)
		equal(t, "time when Close returned", time.Since(start), 4*time.Hour)
		wantError(t, <-done, nil)
	})
}

func TestDelaysEndWithTheContext(t *testing.T) {
	for applied, delay := range map[bool]func(mock.Rule, time.Duration) *mock.Fault{false: mock.Rule.Delay, true: mock.Rule.DelayAfter} {
		synctest.Test(t, func(t *testing.T) {
			s := mock.NewStore()
			start := time.Now()
			delay(s.On(mock.Commit), time.Hour)
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()

			err := save(ctx, s, "users")
			wantError(t, err, context.DeadlineExceeded)
			equal(t, "wait", time.Since(start), time.Second)
			equal(t, "unknown outcome", errors.Is(err, stores.ErrUnknownOutcome), applied)
			equal(t, "saved", saved(t, s), applied)
		})
	}
}

func TestExpiryFollowsSynctestAndCloseIsOptional(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := mock.NewStore()
		for _, lifetime := range []time.Duration{1000 * time.Hour, time.Hour} {
			w := stores.Write{Space: "users", Key: []byte(lifetime.String()), Expires: time.Now().Add(lifetime).UnixMilli()}
			wantError(t, s.Commit(t.Context(), &stores.Batch{Writes: []stores.Write{w}}), nil)
		}
		time.Sleep(time.Hour - time.Millisecond)
		equal(t, "one is left", saved(t, s), false)
		time.Sleep(time.Millisecond)
		equal(t, "one is left", saved(t, s), true)
	})
}

func TestHandlesShareOnlyTheData(t *testing.T) {
	first := mock.NewStore()
	shared := first.Shared()
	first.On(mock.Count).Always().Fail(errBroken)
	wantError(t, save(t.Context(), first, "users"), nil)
	wantError(t, first.Close(), nil)
	equal(t, "seen through the shared handle", saved(t, shared), true)
	wantError(t, shared.Close(), nil)

	second := first.Reopen()
	equal(t, "seen after reopening", saved(t, second), true)
	equal(t, "new log", second.Calls().String(), "count users 1")
	equal(t, "old log", first.Calls().String(), "commit users 1")
	equal(t, "reopened is owned", second.Capabilities().Owned, true)
	equal(t, "shared is owned", shared.Reopen().Capabilities().Owned, false)
}
