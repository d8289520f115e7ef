package storetest

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/kvmap/kvmap/stores"
)

var (
	randomSpaces = []string{"a", "ab"}
	randomKeys   = []string{"\x00", "a", "a\x00", "ab", "b", "c", "\xff", "\xff\xff"}
)

// randomRun is a seeded sequence of calls, each compared with the model.
type randomRun struct {
	*harness
	rand    *rand.Rand
	expires []int64
	saved   []*savedCheck // from the latest reads
}

// savedCheck is a check from an earlier read, kept for a later commit.
type savedCheck struct {
	stores.Check
	// saw is what the check covered when it was made. If that has changed, it must fail.
	saw []entry
	// written says that a key it covers has been written since. It may then fail even
	// if the values are as they were.
	written bool
}

func randomCallsMatchAMap(s *harness) {
	w := &randomRun{
		harness: s,
		rand:    rand.New(rand.NewPCG(1, 2)),
		expires: []int64{0, 0, 0, inAnHour(), inAnHour() + 1000, longAgo},
	}
	for step := range 600 {
		switch n := w.rand.IntN(100); {
		case n < 45:
			w.randomCommit(step)
		case n < 70:
			w.randomGet()
		case n < 99:
			w.randomScan()
		default:
			w.randomDrop()
		}
	}
	s.verifyAll()
}

func pick[T any](w *randomRun, from []T) T { return from[w.rand.IntN(len(from))] }

func (w *randomRun) randomKey() stores.Key { return keyOf(pick(w, randomSpaces), pick(w, randomKeys)) }

func (w *randomRun) randomGet() {
	keys := []stores.Key{w.randomKey(), w.randomKey(), w.randomKey()}
	w.verifyGet(keys...)
	w.saveCheck(w.unchangedCheck(keys[0].Space, string(keys[0].Bytes)))
}

func (w *randomRun) randomScan() {
	r := stores.Range{Space: pick(w, randomSpaces), Limit: w.rand.IntN(4)}
	stop := w.rand.IntN(4)
	if !w.Ordered {
		w.verifyPages(stop, r)
		return
	}
	r.Start = []byte(pick(w, []string{"", "", "a", "ab"}))
	r.End = []byte(pick(w, []string{"", "", "ab", "\xff"}))
	r.Reverse = w.rand.IntN(2) == 0
	r.Stamp = true
	for {
		w.verifyCount(r)
		scanned := w.verifyScan(stop, r)[0]
		w.saveCheck(r.Covered(scanned))
		r.Resume = scanned.Resume
		if r.Resume == nil || w.rand.IntN(2) != 0 {
			return
		}
	}
}

func (w *randomRun) randomDrop() {
	space := pick(w, randomSpaces)
	w.drop(space)
	for _, key := range randomKeys {
		w.markWritten(space, key)
	}
}

func (w *randomRun) randomCommit(step int) {
	var saved []*savedCheck
	var checks []stores.Check
	for range min(w.rand.IntN(3), len(w.saved)) {
		sc := pick(w, w.saved)
		// A commit to a store that is not atomic names a single key.
		if w.Atomic || (len(saved) == 0 && sc.Kind != stores.RangeUnchanged) {
			saved = append(saved, sc)
			checks = append(checks, sc.Check)
		}
	}
	writes := w.randomWrites()
	if !w.Atomic {
		writes = writes[:1]
		for _, c := range checks {
			writes[0].Space = c.Space
			writes[0].Key = c.Key
		}
	}

	what := fmt.Sprintf("step %d: Commit of %v", step, stores.Batch{Checks: checks, Writes: writes})
	if err := w.send(checks, writes...); err != nil {
		w.verifyFailure(what, saved, w.failedCheck(what, err))
		return
	}
	w.verifyPassed(what, saved)
	w.model.apply(writes)
	for _, write := range writes {
		w.markWritten(write.Space, string(write.Key))
	}
}

func (w *randomRun) randomWrites() []stores.Write {
	var writes []stores.Write
	for _, i := range w.rand.Perm(len(randomKeys))[:1+w.rand.IntN(3)] {
		write := putUntil(pick(w, randomSpaces), randomKeys[i], pick(w, []string{"", "x", "y", "xy"}), pick(w, w.expires))
		if w.rand.IntN(5) == 0 {
			write = remove(write.Space, randomKeys[i])
		}
		writes = append(writes, write)
	}
	return writes
}

// verifyPassed fails the test if any of these checks should not have passed.
func (w *randomRun) verifyPassed(what string, saved []*savedCheck) {
	if i := slices.IndexFunc(saved, w.changed); i >= 0 {
		w.Fatalf("%s: check %d passed, though what it covers has changed", what, i)
	}
}

// verifyFailure fails the test unless the check that a commit blamed could fail, and
// all those before it could pass.
func (w *randomRun) verifyFailure(what string, saved []*savedCheck, failed int) {
	if failed < 0 || failed >= len(saved) {
		w.Fatalf("%s: check %d is blamed, and there is none", what, failed)
	}
	w.verifyPassed(what, saved[:failed])
	sc := saved[failed]
	mayFail := w.changed(sc) || (sc.written && sc.Kind != stores.Absent)
	if !mayFail {
		w.Fatalf("%s: check %d failed, though what it covers is as it was", what, failed)
	}
}

// saveCheck keeps a check, and forgets all but the latest few.
func (w *randomRun) saveCheck(c stores.Check) {
	const most = 6
	w.saved = w.saved[max(0, len(w.saved)-most):]
	w.saved = append(w.saved, &savedCheck{Check: c, saw: w.coveredEntries(c)})
}

// coveredEntries returns what the model now has in the key or range of a check.
func (w *randomRun) coveredEntries(c stores.Check) []entry {
	if c.Kind != stores.RangeUnchanged {
		c.End = []byte(string(c.Key) + "\x00")
	}
	return w.model.scan(stores.Range{Space: c.Space, Start: c.Key, End: c.End})
}

func (w *randomRun) changed(sc *savedCheck) bool {
	return !slices.Equal(sc.saw, w.coveredEntries(sc.Check))
}

// markWritten notes a write in the saved checks that cover its key.
func (w *randomRun) markWritten(space, key string) {
	for _, sc := range w.saved {
		inItsRange := sc.Kind == stores.RangeUnchanged && stores.Within([]byte(key), sc.Key, sc.End)
		if sc.Space == space && (inItsRange || string(sc.Key) == key) {
			sc.written = true
		}
	}
}
