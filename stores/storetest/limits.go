package storetest

import (
	"math/rand/v2"

	"github.com/kvmap/kvmap/stores"
)

// Limits above these are not probed, which keeps the suite quick.
const (
	largestKey   = 64 << 10
	largestBytes = 4 << 20
	largestOps   = 20_000
)

// probe returns the size to try for a limit, and whether that is the limit itself.
func probe(limit, largest int) (size int, exact bool) {
	if limit == 0 || limit > largest {
		return largest, false
	}
	return limit, true
}

func (s *subject) longestKey() int {
	n, _ := probe(s.MaxKey, largestKey)
	return n
}

// noise returns bytes that an engine cannot compress to fit.
func noise(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // never fails
	return b
}

func malformedWritesAreRefused(s *subject) {
	s.wantError("a write of an empty key", s.commit(nil, put(home, "", "v")), stores.ErrInvalid)
	for _, space := range []string{"", "a b", "a\x00", "a\n", "é", "\x7f", longestSpace + "n"} {
		s.wantError("a write to a space with a malformed name", s.commit(nil, put(space, "a", "v")), stores.ErrInvalid)
	}
	s.verifyAll()
}

func keyAndValueLimitsAreExact(s *subject) {
	if n, exact := probe(s.MaxKey, largestKey); exact {
		s.wantError("a key above MaxKey", s.commit(nil, stores.Write{Space: home, Key: noise(n + 1)}), stores.ErrTooLarge)
	}
	s.write(stores.Write{Space: longestSpace, Key: noise(s.longestKey()), Expires: inAnHour()})

	n, exact := probe(s.MaxValue, largestBytes)
	w := stores.Write{Space: home, Key: []byte("a"), Value: noise(n + 1), Expires: inAnHour()}
	if exact {
		s.wantError("a value above MaxValue", s.commit(nil, w), stores.ErrTooLarge)
	}
	if s.MaxBatchBytes > 0 {
		n = min(n, s.MaxBatchBytes-len(w.Space)-len(w.Key))
	}
	w.Value = w.Value[:n]
	s.write(w)
	s.verifyAll()
}

func batchLimitsAreExact(s *subject) {
	s.onlyIf(s.Atomic, "atomic")
	if n, exact := probe(s.MaxBatchOps, largestOps); exact {
		writes := make([]stores.Write, n)
		for i := range writes {
			writes[i] = put("ops", numbered(i), "")
		}
		s.wantError("a batch above MaxBatchOps", s.commit(when(absent(home, "a")), writes...), stores.ErrTooLarge)
		s.verifySpace("ops")
		s.commitIfAdmitted("a batch of MaxBatchOps", writes)
	}
	if n, exact := probe(s.MaxBatchBytes, largestBytes); exact {
		s.wantError("a batch above MaxBatchBytes", s.commit(nil, s.writesOfSize(n+1)...), stores.ErrTooLarge)
		s.verifySpace(home)
		s.commitIfAdmitted("a batch of MaxBatchBytes", s.writesOfSize(n))
	}
	s.verifyAll()
}

// commitIfAdmitted passes over a batch that meets one limit only by exceeding another.
func (s *subject) commitIfAdmitted(what string, writes []stores.Write) {
	s.Helper()
	if s.Admit(&stores.Batch{Writes: writes}) == nil {
		s.must(what, s.commit(nil, writes...))
	}
}

// writesOfSize returns writes within MaxValue for which Batch.Size is size.
func (s *subject) writesOfSize(size int) []stores.Write {
	longest, _ := probe(s.MaxValue, largestBytes)
	naming := len(home) + len(numbered(0))
	writes := make([]stores.Write, size/(longest+naming)+1)
	size -= len(writes) * naming
	for i := range writes {
		n := size / (len(writes) - i)
		writes[i] = stores.Write{Space: home, Key: []byte(numbered(i)), Value: noise(n)}
		size -= n
	}
	return writes
}

func unorderedStoreRefusesRanges(s *subject) {
	s.onlyIf(!s.Ordered, "not ordered")
	s.fill(home, "a", "b")
	for _, r := range []stores.Range{{Start: []byte("b")}, {End: []byte("b")}, {Reverse: true}, {Stamp: true}} {
		r.Space = home
		_, _, err := s.scan(0, r)
		s.wantError("Scan ("+describe(r)+")", err, stores.ErrUnsupported)
	}
	_, err := s.store.Count(s.ctx, stores.Range{Space: home, Start: []byte("b")})
	s.wantError("Count with a bound", err, stores.ErrUnsupported)

	check := stores.Check{Kind: stores.RangeUnchanged, Space: home, Key: []byte("a")}
	s.wantError("a range check", s.commit(when(check), put(home, "a", "refused")), stores.ErrUnsupported)
	s.verifyAll()
}

func nonAtomicStoreRefusesSeveralKeys(s *subject) {
	s.onlyIf(!s.Atomic, "not atomic")
	w := put(home, "a", "refused")
	s.wantError("writes of two keys", s.commit(nil, w, put(home, "b", "refused")), stores.ErrUnsupported)
	s.wantError("writes to two spaces", s.commit(nil, w, put("others", "a", "refused")), stores.ErrUnsupported)
	s.wantError("a check of another key", s.commit(when(absent(home, "b")), w), stores.ErrUnsupported)
	s.wantError("checks of two keys", s.commit(when(absent(home, "a"), absent(home, "b"))), stores.ErrUnsupported)
	s.verifyAll()
}
