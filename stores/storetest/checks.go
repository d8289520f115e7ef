package storetest

import (
	"fmt"
	"slices"

	"github.com/kvmap/kvmap/stores"
)

func absentAndPresentChecks(s *harness) {
	s.wantFailure("Present on a missing key", 0, when(present(home, "a")), put(home, "a", "refused"))
	s.must("Absent on a key that the batch writes", s.commit(when(absent(home, "a")), put(home, "a", "first")))
	s.wantFailure("Absent on a stored key", 0, when(absent(home, "a")), put(home, "a", "refused"))
	s.wantFailure("Absent on a key that the batch deletes", 0, when(absent(home, "a")), remove(home, "a"))
	s.wantHolds("Present on a stored key", present(home, "a"))
	s.wantHolds("Absent on a longer key", absent(home, "a\x00"))
	s.wantHolds("Absent in another space", absent("others", "a"))
	s.verifyAll()

	s.must("Present on a key that the batch deletes", s.commit(when(present(home, "a")), remove(home, "a")))
	s.wantHolds("Absent on a deleted key", absent(home, "a"))
	s.wantFails("Present on a deleted key", present(home, "a"))
	s.verifyAll()
}

// change is something that happens in home between a read and its check.
type change struct {
	name   string
	writes []stores.Write // each goes in a commit of its own; nil stands for DropSpace
}

// changesOfB lists the ways to change the entry b=old, which does not expire.
func changesOfB() []change {
	return []change{
		{"a new value", []stores.Write{put(home, "b", "new")}},
		{"an empty value", []stores.Write{put(home, "b", "")}},
		{"a new expiry", []stores.Write{putUntil(home, "b", "old", inAnHour())}},
		{"an expiry in the past", []stores.Write{putUntil(home, "b", "old", longAgo)}},
		{"a delete", []stores.Write{remove(home, "b")}},
		{"a delete and a new value", []stores.Write{remove(home, "b"), put(home, "b", "new")}},
		{"DropSpace", nil},
	}
}

func (s *harness) perform(c change) {
	s.Helper()
	if c.writes == nil {
		s.drop(home)
	}
	for _, w := range c.writes {
		s.write(w)
	}
}

func unchangedChecks(s *harness) {
	for _, c := range changesOfB() {
		s.write(remove(home, "b"))
		s.write(put(home, "b", "old"))
		check := s.unchangedCheck(home, "b")
		s.write(put(home, "a", c.name), put("others", "b", c.name))
		s.wantFailure("Absent on a stored key", 0, when(absent(home, "b")), put(home, "b", "refused"))
		s.wantHolds("Unchanged after writes to other keys and a failed commit", check)

		s.perform(c)
		s.wantFailure("Unchanged after "+c.name, 0, when(check), put(home, "b", "refused"))
		s.verifySpace(home)
	}
	s.wantFails("Unchanged with a zero stamp on a missing key", stores.Check{Kind: stores.Unchanged, Space: home, Key: []byte("b")})

	s.write(put(home, "b", "old"))
	check := s.unchangedCheck(home, "b")
	s.must("Unchanged on a key that the batch writes", s.commit(when(check), put(home, "b", "new")))
	s.wantFails("Unchanged with a stamp used before", check)
	s.verifyAll()
}

func rangeChecks(s *harness) {
	s.skipUnless(s.Ordered, "ordered")
	changes := append(changesOfB(),
		change{"an insert at the start", []stores.Write{put(home, "a", "")}},
		change{"an insert inside", []stores.Write{put(home, "bb", "")}},
		change{"an insert at the end", []stores.Write{put(home, "d\xff", "")}},
		change{"a renamed key", []stores.Write{remove(home, "b"), put(home, "bb", "old")}},
		change{"a byte moved from a value to its key", []stores.Write{remove(home, "b"), put(home, "bo", "ld")}},
		change{"swapped values", []stores.Write{put(home, "b", "last"), put(home, "c", "old")}},
	)
	for _, c := range changes {
		s.drop(home)
		s.write(put(home, "b", "old"), put(home, "c", "last"), put(home, "e", "outside"))
		checks := when(
			s.rangeCheck(0, stores.Range{Space: home}),
			s.rangeCheck(0, stores.Range{Space: home, Start: []byte("a"), End: []byte("e")}),
			s.rangeCheck(0, stores.Range{Space: home, Start: []byte("a"), End: []byte("e"), Reverse: true}),
		)
		s.write(put("others", "b", c.name))
		for _, check := range checks {
			s.wantHolds("RangeUnchanged after a write to another space", check)
		}
		s.perform(c)
		for _, check := range checks {
			s.wantFails("RangeUnchanged after "+c.name, check)
		}
	}

	check := s.rangeCheck(0, stores.Range{Space: "unwritten"})
	s.wantHolds("RangeUnchanged on a space never written", check)
	s.fill("unwritten", "a")
	s.wantFails("RangeUnchanged after the first write to a space", check)
}

func rangeChecksCoverPartialScans(s *harness) {
	s.skipUnless(s.Ordered, "ordered")
	s.fill(home, "b", "d", "f", "h")
	for i, c := range []struct {
		stop   int
		r      stores.Range
		inside []string // the two ends of the part covered
	}{
		{0, stores.Range{Limit: 2}, []string{"a", "d"}},
		{2, stores.Range{}, []string{"a", "d"}},
		{0, stores.Range{Limit: 2, Reverse: true}, []string{"i", "f"}},
		{2, stores.Range{Limit: 3, Reverse: true}, []string{"i", "f"}},
		{0, stores.Range{Resume: []byte("b"), Limit: 2}, []string{"b\x00", "f"}},
		{0, stores.Range{Resume: []byte("h"), Limit: 2, Reverse: true}, []string{"g\xff", "d"}},
		{0, stores.Range{Resume: []byte("f")}, []string{"f\x00", "z"}},
	} {
		c.r.Space = home
		for _, key := range c.inside {
			what := fmt.Sprintf("RangeUnchanged (%s, visit stops at %d)", describe(c.r), c.stop)
			check := s.rangeCheck(c.stop, c.r)
			s.wantHolds(what, check)
			_, stored := s.model.get(home, key)
			s.write(put(home, key, numberedKey(i)))
			s.wantFails(fmt.Sprintf("%s after a write of %q", what, key), check)
			if !stored {
				s.write(remove(home, key))
			}
		}
	}
}

func rangeChecksIgnoreOtherKeys(s *harness) {
	s.skipUnless(s.Ordered, "ordered")
	s.fill(home, "a", "c", "d", "e", "g")
	checks := when(
		s.rangeCheck(0, stores.Range{Space: home, Start: []byte("b"), End: []byte("e")}),
		s.rangeCheck(0, stores.Range{Space: home, Start: []byte("b"), Limit: 2}),
		s.rangeCheck(0, stores.Range{Space: home, End: []byte("e"), Limit: 2, Reverse: true}),
		s.rangeCheck(0, stores.Range{Space: home, Start: []byte("x")}),
	)
	for _, w := range []stores.Write{put(home, "f", "new"), put(home, "g", "new"), remove(home, "a"), remove(home, "e")} {
		s.write(w)
		for _, check := range checks {
			s.wantHolds(fmt.Sprintf("RangeUnchanged after a write of %q, outside the range", w.Key), check)
		}
	}
	if !s.Atomic {
		return
	}
	s.must("a commit whose ranges are unchanged", s.commit(checks, put(home, "h", "new")))
	s.wantFailure("a failed check after unchanged ranges", len(checks),
		append(checks, absent(home, "h")), put(home, "h", "refused"))
	s.write(remove(home, "c"))
	s.wantFailure("a range that lost a key, before another failed check", 1,
		when(checks[3], checks[0], absent(home, "h")), put(home, "h", "refused"))
	s.verifyAll()
}

func firstFailedCheckIsReported(s *harness) {
	s.fill(home, "a")
	staleKey := s.unchangedCheck(home, "a")
	bad := when(absent(home, "a"), staleKey)
	if s.Ordered && s.Atomic {
		bad = append(bad, s.rangeCheck(0, stores.Range{Space: home}))
	}
	s.write(put(home, "a", "new"))
	good := when(present(home, "a"), s.unchangedCheck(home, "a"))
	if s.Atomic {
		good = append(good, absent("others", "a"))
		bad = append(bad, present("others", "a"))
	}
	// Put each of the bad checks first in turn, after each number of good ones.
	for n := range len(good) + 1 {
		for first := range bad {
			checks := slices.Concat(good[:n], bad[first:], good[n:], bad[:first])
			s.wantFailure("a commit with several failed checks", n, checks, put(home, "a", "refused"))
		}
	}
	s.verifyAll()
}

func batchesAreAllOrNothing(s *harness) {
	s.skipUnless(s.Atomic, "atomic")
	s.fill(home, "a", "b", "c")
	writes := []stores.Write{put(home, "z", "new"), put("others", "a", "new"), remove(home, "b"), put(home, "a", "new")}
	checks := when(s.unchangedCheck(home, "a"), present(home, "b"), absent("others", "a"))
	if s.Ordered {
		checks = append(checks, s.rangeCheck(0, stores.Range{Space: home}))
	}
	s.wantFailure("a commit whose last check fails", len(checks), append(slices.Clip(checks), absent(home, "c")), writes...)
	s.verifyAll()
	s.wantError("a commit whose last write is malformed",
		s.commit(checks, append(writes, put(home, "", "v"))...), stores.ErrInvalid)
	s.verifyAll()
	s.must("a commit whose checks hold", s.commit(checks, writes...))
	s.verifyAll()
}
