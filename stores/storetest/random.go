package storetest

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/kvmap/kvmap/stores"
)

var (
	walkSpaces = []string{"a", "ab"}
	walkKeys   = []string{"\x00", "a", "a\x00", "ab", "b", "c", "\xff", "\xff\xff"}
)

// walk is a seeded sequence of calls, each compared with the model.
type walk struct {
	*subject
	rand    *rand.Rand
	expires []int64
	held    []*heldCheck // from the latest reads
}

// heldCheck is a check from an earlier read, with what decides its outcome.
type heldCheck struct {
	stores.Check
	saw     []entry
	touched bool // by a write that allows it to fail
}

func randomCallsMatchAMap(s *subject) {
	w := &walk{subject: s, rand: rand.New(rand.NewPCG(1, 2)), expires: []int64{0, 0, 0, inAnHour(), inAnHour() + 1000, longAgo}}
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

func pick[T any](w *walk, from []T) T { return from[w.rand.IntN(len(from))] }

func (w *walk) randomKey() stores.Key { return keyOf(pick(w, walkSpaces), pick(w, walkKeys)) }

func (w *walk) randomGet() {
	keys := []stores.Key{w.randomKey(), w.randomKey(), w.randomKey()}
	w.verifyGet(keys...)
	w.hold(w.unchanged(keys[0].Space, string(keys[0].Bytes)))
}

func (w *walk) randomScan() {
	r := stores.Range{Space: pick(w, walkSpaces), Limit: w.rand.IntN(4)}
	stop := w.rand.IntN(4)
	if !w.Ordered {
		w.verifyPages(stop, r)
		return
	}
	r.Start = []byte(pick(w, []string{"", "", "a", "ab"}))
	r.End = []byte(pick(w, []string{"", "", "ab", "\xff"}))
	r.Reverse = w.rand.IntN(2) == 0
	r.Stamp = true
	for more := true; more; more = r.Resume != nil && w.rand.IntN(2) == 0 {
		w.verifyCount(r)
		scanned := w.verifyScan(stop, r)[0]
		w.hold(r.Covered(scanned))
		r.Resume = scanned.Resume
	}
}

func (w *walk) randomDrop() {
	space := pick(w, walkSpaces)
	w.drop(space)
	for _, key := range walkKeys {
		w.touch(space, key)
	}
}

func (w *walk) randomCommit(step int) {
	var held []*heldCheck
	var checks []stores.Check
	for range min(w.rand.IntN(3), len(w.held)) {
		if h := pick(w, w.held); w.Atomic || len(held) == 0 && h.Kind != stores.RangeUnchanged {
			held = append(held, h)
			checks = append(checks, h.Check)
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
		w.verifyFailure(what, held, w.failedCheck(what, err))
		return
	}
	w.verifyPassed(what, held)
	w.model.apply(writes)
	for _, write := range writes {
		w.touch(write.Space, string(write.Key))
	}
}

func (w *walk) randomWrites() []stores.Write {
	var writes []stores.Write
	for _, i := range w.rand.Perm(len(walkKeys))[:1+w.rand.IntN(3)] {
		write := putUntil(pick(w, walkSpaces), walkKeys[i], pick(w, []string{"", "x", "y", "xy"}), pick(w, w.expires))
		if w.rand.IntN(5) == 0 {
			write = remove(write.Space, walkKeys[i])
		}
		writes = append(writes, write)
	}
	return writes
}

func (w *walk) verifyPassed(what string, held []*heldCheck) {
	if i := slices.IndexFunc(held, w.changed); i >= 0 {
		w.Fatalf("%s: check %d passed, though what it covers has changed", what, i)
	}
}

func (w *walk) verifyFailure(what string, held []*heldCheck, failed int) {
	if failed < 0 || failed >= len(held) {
		w.Fatalf("%s: check %d is blamed, and there is none", what, failed)
	}
	w.verifyPassed(what, held[:failed])
	if h := held[failed]; !w.changed(h) && (!h.touched || h.Kind == stores.Absent) {
		w.Fatalf("%s: check %d failed, though what it covers is as it was", what, failed)
	}
}

func (w *walk) hold(c stores.Check) {
	const most = 6
	w.held = append(w.held[max(0, len(w.held)-most):], &heldCheck{Check: c, saw: w.covers(c)})
}

func (w *walk) covers(c stores.Check) []entry {
	if c.Kind != stores.RangeUnchanged {
		c.End = []byte(string(c.Key) + "\x00")
	}
	return w.model.scan(stores.Range{Space: c.Space, Start: c.Key, End: c.End})
}

func (w *walk) changed(h *heldCheck) bool { return !slices.Equal(h.saw, w.covers(h.Check)) }

func (w *walk) touch(space, key string) {
	for _, h := range w.held {
		if h.Space == space && (h.Kind == stores.RangeUnchanged && stores.Within([]byte(key), h.Key, h.End) || string(h.Key) == key) {
			h.touched = true
		}
	}
}
