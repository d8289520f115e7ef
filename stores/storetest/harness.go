package storetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/kvmap/kvmap/stores"
)

// harness is a store under test, beside a model of what it should hold. Methods
// that return no error end the test on failure, so only the test's own goroutine
// may call them.
type harness struct {
	testing.TB
	stores.Capabilities
	ctx   context.Context
	store stores.Store
	model model
}

// home is the space of the cases that need only one.
const home = "things"

// runCase runs one case on a store, and closes the store.
func runCase(t testing.TB, store stores.Store, run func(*harness)) {
	defer func() {
		if err := store.Close(); err != nil {
			t.Errorf("Close: %v", err)
		}
	}()
	run(&harness{TB: t, Capabilities: store.Capabilities(), ctx: t.Context(), store: store, model: model{}})
}

func (s *harness) skipUnless(applies bool, kind string) {
	if !applies {
		s.Skipf("only for a store that is %s", kind)
	}
}

func (s *harness) must(what string, err error) {
	s.Helper()
	if err != nil {
		s.Fatalf("%s: %v", what, err)
	}
}

// wantError demands an error that matches want and says that nothing happened.
func (s *harness) wantError(what string, err, want error) {
	s.Helper()
	if !errors.Is(err, want) || errors.Is(err, stores.ErrUnknownOutcome) {
		s.Fatalf("%s: got error %v, want one that matches %q and not ErrUnknownOutcome", what, err, want)
	}
}

// fill writes each key with a value of its own.
func (s *harness) fill(space string, keys ...string) {
	s.Helper()
	writes := make([]stores.Write, len(keys))
	for i, key := range keys {
		writes[i] = put(space, key, space+"/"+key)
	}
	s.write(writes...)
}

// write commits in as many batches as the store's limits call for.
func (s *harness) write(writes ...stores.Write) {
	s.Helper()
	for len(writes) > 0 {
		n := len(writes)
		for n > 1 && (!s.Atomic || s.Admit(&stores.Batch{Writes: writes[:n]}) != nil) {
			n /= 2
		}
		s.must("Commit", s.commit(nil, writes[:n]...))
		writes = writes[n:]
	}
}

// commit makes one commit and, if it succeeds, applies the writes to the model.
func (s *harness) commit(checks []stores.Check, writes ...stores.Write) error {
	if err := s.send(checks, writes...); err != nil {
		return err
	}
	s.model.apply(writes)
	return nil
}

// send makes one commit and leaves the model alone, so any goroutine may call it.
func (s *harness) send(checks []stores.Check, writes ...stores.Write) error {
	return s.store.Commit(s.ctx, &stores.Batch{Checks: checks, Writes: writes})
}

func (s *harness) drop(space string) {
	s.Helper()
	s.must("DropSpace "+space, s.store.DropSpace(s.ctx, space))
	delete(s.model, space)
}

// readWithCheck reads a key, and returns the check that it stays as it was found.
func (s *harness) readWithCheck(space, key string) (value string, check stores.Check, err error) {
	check = absent(space, key)
	keys := []stores.Key{{Space: space, Bytes: []byte(key), Stamp: true}}
	err = s.store.Get(s.ctx, keys, func(_ int, e stores.Entry) error {
		value = string(e.Value)
		check.Kind = stores.Unchanged
		check.Stamp = e.Stamp
		return nil
	})
	return value, check, err
}

// unchangedCheck is readWithCheck for the test's own goroutine.
func (s *harness) unchangedCheck(space, key string) stores.Check {
	s.Helper()
	_, check, err := s.readWithCheck(space, key)
	s.must("Get", err)
	return check
}

// scan returns the entries of each range. Its visit stops a range after stop
// entries, unless that is 0.
func (s *harness) scan(stop int, ranges ...stores.Range) ([][]entry, []stores.Scanned, error) {
	found := make([][]entry, len(ranges))
	latest := 0
	scanned, err := s.store.Scan(s.ctx, ranges, func(i int, e stores.Entry) (bool, error) {
		if i < latest || i >= len(ranges) {
			return false, fmt.Errorf("visited range %d after range %d, of %d", i, latest, len(ranges))
		}
		found[i] = append(found[i], copyEntry(e))
		latest = i
		if stop > 0 && len(found[i]) > stop {
			return false, fmt.Errorf("range %d went on after the visit returned false", i)
		}
		return len(found[i]) != stop, nil
	})
	if err != nil {
		return nil, nil, err
	}
	if len(scanned) != len(ranges) {
		return nil, nil, fmt.Errorf("%d results for %d ranges", len(scanned), len(ranges))
	}
	return found, scanned, nil
}

// rangeCheck scans r, and returns the check that the part scanned stays as it is.
func (s *harness) rangeCheck(stop int, r stores.Range) stores.Check {
	s.Helper()
	r.Stamp = true
	_, scanned, err := s.scan(stop, r)
	s.must("Scan", err)
	return r.Covered(scanned[0])
}

// directions lists the values of Range.Reverse that the store supports.
func (s *harness) directions() []bool {
	if s.Ordered {
		return []bool{false, true}
	}
	return []bool{false}
}

// spaces returns what Spaces lists, which must be sorted and without duplicates.
func (s *harness) spaces() []string {
	s.Helper()
	spaces, err := s.store.Spaces(s.ctx)
	s.must("Spaces", err)
	if !slices.IsSorted(spaces) || len(slices.Compact(slices.Clone(spaces))) != len(spaces) {
		s.Fatalf("Spaces: %q is not in strict byte order", spaces)
	}
	return spaces
}
