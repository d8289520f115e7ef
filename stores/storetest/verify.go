package storetest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/kvmap/kvmap/stores"
)

// verifyGet compares one Get with the model.
func (s *harness) verifyGet(keys ...stores.Key) {
	s.Helper()
	got := map[int]entry{}
	s.must("Get", s.store.Get(s.ctx, keys, func(i int, e stores.Entry) error {
		if _, twice := got[i]; twice || i < 0 || i >= len(keys) {
			return fmt.Errorf("visited index %d twice, or it is out of range for %d keys", i, len(keys))
		}
		got[i] = copyEntry(e)
		return nil
	}))
	for i, k := range keys {
		want, stored := s.model.get(k.Space, string(k.Bytes))
		if e, found := got[i]; found != stored || e != want {
			s.Fatalf("Get of %.24q in %q, index %d: got %v (present: %t), want %v (present: %t)",
				k.Bytes, k.Space, i, e, found, want, stored)
		}
	}
}

// verifyScan compares one Scan with the model. On a store that is not ordered,
// it must be a scan that reaches the end.
func (s *harness) verifyScan(stop int, ranges ...stores.Range) []stores.Scanned {
	s.Helper()
	found, scanned, err := s.scan(stop, ranges...)
	s.must("Scan", err)
	for i, r := range ranges {
		what := fmt.Sprintf("Scan of range %d (%s, visit stops at %d)", i, describe(r), stop)
		all := s.model.scan(r)
		want := firstN(firstN(all, r.Limit), stop)
		s.verifyEntries(what, found[i], want)

		// A scan that is stopped on the last entry may or may not know that.
		n := len(want)
		resume := scanned[i].Resume
		stopped := n > 0 && (n == r.Limit || n == stop)
		switch {
		case resume == nil && n < len(all):
			s.Fatalf("%s: Resume is nil, but entries are left", what)
		case resume != nil && !stopped:
			s.Fatalf("%s: Resume is %q at the end of the range, want nil", what, resume)
		case resume != nil && string(resume) != want[n-1].key:
			s.Fatalf("%s: Resume is %q, want the last key visited, %q", what, resume, want[n-1].key)
		}
	}
	return scanned
}

// verifyPages follows Resume to the end of r, and compares the whole with the model.
func (s *harness) verifyPages(stop int, r stores.Range) {
	s.Helper()
	what := fmt.Sprintf("Scan in pages (%s, visit stops at %d)", describe(r), stop)
	want := s.model.scan(r)
	var got []entry
	// A store that is not ordered may give pages with nothing in them.
	const emptyPages = 100_000
	for pages := 0; pages < len(want)+emptyPages && len(got) <= len(want); pages++ {
		found, scanned, err := s.scan(stop, r)
		s.must(what, err)
		got = append(got, found[0]...)
		r.Resume = scanned[0].Resume
		if r.Resume == nil {
			s.verifyEntries(what, got, want)
			return
		}
	}
	s.Fatalf("%s: no end after %d entries, want %d", what, len(got), len(want))
}

// verifyEntries reports the first difference between two lists. The order of got
// counts only on an ordered store.
func (s *harness) verifyEntries(what string, got, want []entry) {
	s.Helper()
	if !s.Ordered {
		slices.SortFunc(got, func(a, b entry) int { return cmp.Compare(a.key, b.key) })
	}
	same := 0
	for same < min(len(got), len(want)) && got[same] == want[same] {
		same++
	}
	if same < max(len(got), len(want)) {
		s.Fatalf("%s: got %d entries, want %d; from index %d, got %v, want %v",
			what, len(got), len(want), same, firstN(got[same:], 3), firstN(want[same:], 3))
	}
}

func (s *harness) verifyCount(r stores.Range) {
	s.Helper()
	got, err := s.store.Count(s.ctx, r)
	s.must("Count", err)
	if want := len(firstN(s.model.scan(r), r.Limit)); got != want {
		s.Fatalf("Count (%s): got %d, want %d", describe(r), got, want)
	}
}

// verifySpace compares a whole space with the model, by every kind of read.
func (s *harness) verifySpace(space string) {
	s.Helper()
	var keys []stores.Key
	for key := range s.model[space] {
		keys = append(keys, keyOf(space, key))
	}
	s.verifyGet(keys...)
	for _, reverse := range s.directions() {
		s.verifyScan(0, stores.Range{Space: space, Reverse: reverse})
	}
	s.verifyCount(stores.Range{Space: space})
}

// verifyAll compares the whole store with the model.
func (s *harness) verifyAll() {
	s.Helper()
	listed := s.spaces()
	for _, space := range listed {
		if s.model[space] == nil {
			s.Fatalf("Spaces lists %q, which never had entries or was dropped", space)
		}
	}
	for space := range s.model {
		if len(s.model.scan(stores.Range{Space: space})) > 0 && !slices.Contains(listed, space) {
			s.Fatalf("Spaces omits %q, which has entries", space)
		}
		s.verifySpace(space)
	}
}

// failedCheck returns the index of the check that a commit's error blames.
func (s *harness) failedCheck(what string, err error) int {
	s.Helper()
	s.wantError(what, err, stores.ErrConflict)
	failed, ok := errors.AsType[*stores.CheckError](err)
	if !ok {
		s.Fatalf("%s: got error %v, want a *stores.CheckError", what, err)
	}
	return failed.Index
}

// wantFailure demands that a commit fails on the check at index.
func (s *harness) wantFailure(what string, index int, checks []stores.Check, writes ...stores.Write) {
	s.Helper()
	if got := s.failedCheck(what, s.commit(checks, writes...)); got != index {
		s.Fatalf("%s: check %d is blamed, want %d", what, got, index)
	}
}

func (s *harness) wantHolds(what string, check stores.Check) {
	s.Helper()
	s.must(what, s.commit(when(check)))
}

func (s *harness) wantFails(what string, check stores.Check) {
	s.Helper()
	s.wantFailure(what, 0, when(check))
}

// firstN returns at most n entries, or all if n is 0.
func firstN(entries []entry, n int) []entry {
	if n == 0 {
		return entries
	}
	return entries[:min(n, len(entries))]
}

func describe(r stores.Range) string {
	return fmt.Sprintf("space %q from %.24q to %.24q, resume %.24q, limit %d, reverse %t",
		r.Space, r.Start, r.End, r.Resume, r.Limit, r.Reverse)
}

// verifyEachPage follows Resume to the end of r, and compares each page with the model.
func (s *harness) verifyEachPage(r stores.Range) {
	s.Helper()
	for {
		s.verifyCount(r)
		r.Resume = s.verifyScan(0, r)[0].Resume
		if r.Resume == nil {
			return
		}
	}
}
