package storetest

import (
	"strings"

	"github.com/kvmap/kvmap/stores"
)

// fillBetweenNeighbours fills home, and the spaces that a scan would run into
// if it overran.
func (s *harness) fillBetweenNeighbours(keys ...string) {
	s.Helper()
	s.fill(home[:len(home)-1], "\xff")
	s.fill(home+"!", "\x00")
	s.fill(home, keys...)
}

func scansKeepToBounds(s *harness) {
	s.skipUnless(s.Ordered, "ordered")
	s.fillBetweenNeighbours(binaryKeys...)
	overlong := "a" + strings.Repeat("\x00", s.longestKey())
	bounds := []string{"", "\x00", "a", "a\x00", overlong, "aa", "a\xff", "\xff\xff", "\xff\xff\xff"}
	for _, start := range bounds {
		for _, end := range bounds {
			for _, reverse := range s.directions() {
				r := stores.Range{Space: home, Start: []byte(start), End: []byte(end), Reverse: reverse}
				s.verifyScan(0, r)
				s.verifyCount(r)
			}
		}
	}
}

func scansResume(s *harness) {
	s.fillBetweenNeighbours(binaryKeys...)
	n := len(binaryKeys)
	for _, reverse := range s.directions() {
		for _, size := range []int{1, 4, n - 1, n, n + 1} {
			s.verifyPages(0, stores.Range{Space: home, Reverse: reverse, Limit: size})
			s.verifyPages(size, stores.Range{Space: home, Reverse: reverse})
			s.verifyPages(3, stores.Range{Space: home, Reverse: reverse, Limit: size})
			if s.Ordered {
				s.verifyEachPage(stores.Range{Space: home, Start: []byte("a"), End: []byte("b"), Reverse: reverse, Limit: size})
			}
		}
	}
}

func scansTakeSeveralRanges(s *harness) {
	s.fill(home, "a", "b", "c", "d", "e")
	s.fill("others", "a", "z")
	ranges := []stores.Range{{Space: home}, {Space: "unwritten"}, {Space: "others"}, {Space: home}}
	s.verifyScan(0, ranges...)

	found, _, err := s.scan(1, ranges...)
	s.must("Scan", err)
	if len(found[2]) != 1 || len(found[3]) != 1 {
		s.Fatalf("Scan: got %v, want the next range to begin when the visit returns false", found)
	}
	if !s.Ordered {
		return
	}
	ranges = append(ranges,
		stores.Range{Space: home, Start: []byte("b"), Limit: 2},
		stores.Range{Space: home, End: []byte("e"), Limit: 3, Reverse: true, Stamp: true},
		stores.Range{Space: home, Start: []byte("x")},
		stores.Range{Space: home, Resume: []byte("b"), Limit: 1, Stamp: true},
	)
	for stop := range 3 {
		for i, scanned := range s.verifyScan(stop, ranges...) {
			if ranges[i].Stamp {
				s.wantHolds("the stamp of one range among several", ranges[i].Covered(scanned))
			}
		}
	}
}

func scansResumeAfterRemovedKey(s *harness) {
	s.skipUnless(s.Ordered, "ordered")
	for _, reverse := range s.directions() {
		s.fill(home, "a", "c", "e")
		r := stores.Range{Space: home, Reverse: reverse, Limit: 2}
		r.Resume = s.verifyScan(0, r)[0].Resume
		s.write(remove(home, string(r.Resume)), put(home, "b", "new"), put(home, "d", "new"))
		s.verifyEachPage(r)
		s.drop(home)
	}
}

// largeReadsAreWhole goes past the sizes at which drivers page or split a call.
func largeReadsAreWhole(s *harness) {
	keys := make([]string, 2500)
	if !s.Atomic {
		keys = keys[:300] // each is a commit of its own
	}
	for i := range keys {
		keys[i] = numberedKey(i)
	}
	s.fill(home, keys...)
	s.verifyAll()
	for _, reverse := range s.directions() {
		s.verifyPages(0, stores.Range{Space: home, Reverse: reverse, Limit: len(keys)/2 + 1})
	}
	if s.Ordered {
		s.wantHolds("a check of a large range", s.rangeCheck(0, stores.Range{Space: home}))
		s.fill("few", keys[:200]...)
		ranges := make([]stores.Range, 200)
		for i := range ranges {
			ranges[i] = stores.Range{Space: "few", Start: []byte(keys[i]), Limit: 2}
		}
		s.verifyScan(0, ranges...)
	}
	s.drop(home)
	s.verifySpace(home)
}
