package lazy_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/cycle"
	"github.com/kvmap/kvmap/internal/gotype/deferred"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/lazy"
)

// letters loads each member's lookup, which is one letter, in upper case.
type letters struct {
	loads []string
	fail  func(lookups string) error
	view  deferred.View
}

func (l *letters) View(context.Context) (deferred.View, error) { return l.view, nil }

func (*letters) Members(lookups []byte) [][]byte { return slices.Collect(slices.Chunk(lookups, 1)) }

func (l *letters) Load(_ context.Context, lookups [][]byte) (values []any, err error) {
	time.Sleep(time.Second)
	all := string(slices.Concat(lookups...))
	l.loads = append(l.loads, all)
	if l.fail != nil && l.fail(all) != nil {
		return nil, l.fail(all)
	}
	for _, lookup := range lookups {
		values = append(values, strings.ToUpper(string(lookup)))
	}
	return values, nil
}

// withSiblings gives test three values that were read together.
func withSiblings(t *testing.T, test func(*testing.T, *letters, []lazy.Value[string])) {
	withGroup(t, 3, test)
}

func withGroup(t *testing.T, size int, test func(*testing.T, *letters, []lazy.Value[string])) {
	synctest.Test(t, func(t *testing.T) {
		l := new(letters)
		values := make([]lazy.Value[string], size)
		group := deferred.NewGroup(l, len(values))
		for i := range values {
			group.Lookups = append(group.Lookups, byte('a'+i))
			*mem.As[deferred.Handle](mem.Of(&values[i])) = deferred.Handle{Group: group, Index: int32(i), State: deferred.Pending}
		}
		test(t, l, values)
	})
}

func wantValue(t *testing.T, v *lazy.Value[string], want string) {
	t.Helper()
	if got, err := v.Get(t.Context()); got != want || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func (l *letters) wantLoads(t *testing.T, want ...string) {
	t.Helper()
	if !slices.Equal(l.loads, want) {
		t.Errorf("loads %q, want %q", l.loads, want)
	}
}

func TestConcurrentSiblingsLoadOnce(t *testing.T) {
	withSiblings(t, func(t *testing.T, l *letters, values []lazy.Value[string]) {
		var readers sync.WaitGroup
		for i := range 12 {
			readers.Go(func() { wantValue(t, &values[i%3], "ABC"[i%3:][:1]) })
		}
		readers.Wait()
		l.wantLoads(t, "abc")
	})
}

func TestOnlyItsOwnGetLoadsAValue(t *testing.T) {
	withSiblings(t, func(t *testing.T, l *letters, values []lazy.Value[string]) {
		copied := values[0]
		if text, _ := json.Marshal(values); string(text) != "[null,null,null]" || fmt.Sprint(copied) != "<not loaded>" {
			t.Errorf("before: %s, %v", text, copied)
		}
		l.wantLoads(t)
		wantValue(t, &values[0], "A")
		if text, _ := json.Marshal(values); string(text) != `["A",null,null]` || copied.Peek() != "A" || values[1].Peek() != "" {
			t.Errorf("after: %s, %v", text, copied)
		}
		copied.Set("mine")
		if values[0].Peek() != "A" {
			t.Error("Set on a copy changed the original")
		}
	})
}

func TestAFailedLoadIsTriedAgain(t *testing.T) {
	withSiblings(t, func(t *testing.T, l *letters, values []lazy.Value[string]) {
		l.fail = func(string) error { return errs.ErrClosed }
		if _, err := values[0].Get(t.Context()); !errors.Is(err, errs.ErrClosed) || values[0].Loaded() {
			t.Errorf("got %v", err)
		}
		l.fail = nil
		wantValue(t, &values[0], "A")
	})
}

func TestADamagedSiblingFailsAlone(t *testing.T) {
	withSiblings(t, func(t *testing.T, l *letters, values []lazy.Value[string]) {
		l.fail = func(lookups string) error {
			if strings.Contains(lookups, "b") {
				return errs.ErrCorrupt
			}
			return nil
		}
		wantValue(t, &values[0], "A")
		if _, err := values[1].Get(t.Context()); !errors.Is(err, errs.ErrCorrupt) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAWaitingGetHonoursItsContext(t *testing.T) {
	withSiblings(t, func(t *testing.T, _ *letters, values []lazy.Value[string]) {
		var first sync.WaitGroup
		first.Go(func() { wantValue(t, &values[0], "A") })
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if _, err := values[1].Get(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		first.Wait()
	})
}

type run struct{ undo []func() }

func (r *run) OnDiscard(undo func()) { r.undo = append(r.undo, undo) }

func TestTheLoadsOfADiscardedRunAreForgotten(t *testing.T) {
	withSiblings(t, func(t *testing.T, l *letters, values []lazy.Value[string]) {
		discarded := new(run)
		l.view.Run = discarded
		wantValue(t, &values[0], "A")
		discarded.undo[0]()
		if values[0].Loaded() {
			t.Error("still loaded")
		}
		l.view.Run = nil
		wantValue(t, &values[1], "B")
		l.wantLoads(t, "abc", "abc")
	})
}

func TestOutdatedSiblingsAreFetchedAgainInProportion(t *testing.T) {
	withGroup(t, 16, func(t *testing.T, l *letters, values []lazy.Value[string]) {
		for i := range values {
			wantValue(t, &values[i], string(rune('A'+i)))
			if i < 3 {
				l.view.Changes++
			}
		}
		l.wantLoads(t, "abcdefghijklmnop", "bc", "cd", "de", "fghi", "jklmnop")
	})
}

type person struct {
	Name   string
	Friend lazy.One[person] `json:",omitzero"`
}

func TestGetOnAZeroValueIsInvalid(t *testing.T) {
	if _, err := new(person).Friend.Get(t.Context()); !errors.Is(err, errs.ErrInvalid) {
		t.Error(err)
	}
}

func TestJSONLoadsAllButNull(t *testing.T) {
	var p person
	if err := json.Unmarshal([]byte(`{"Name":"a","Friend":{"Name":"b","Friend":null}}`), &p); err != nil {
		t.Fatal(err)
	}
	if text, err := json.Marshal(p); string(text) != `{"Name":"a","Friend":{"Name":"b"}}` {
		t.Errorf("got %s, %v", text, err)
	}
}

func TestACycleIsAnErrorAndSharingIsNot(t *testing.T) {
	a := &person{}
	b := &person{}
	a.Friend.Set(b)
	var twice lazy.Many[person]
	twice.Set([]*person{a, a, b})
	if _, err := json.Marshal(twice); err != nil {
		t.Error(err)
	}
	b.Friend.Set(a)
	if _, err := json.Marshal(a); !errors.Is(err, cycle.ErrCycle) {
		t.Error(err)
	}
	if text := fmt.Sprint(a); text != "&{ <cycle>}" {
		t.Error(text)
	}
}
