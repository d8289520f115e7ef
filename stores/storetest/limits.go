package storetest

import (
	"math/rand/v2"

	"github.com/kvmap/kvmap/stores"
)

// Limits above these are not tested, which keeps the suite quick.
const (
	largestKey   = 64 << 10
	largestBytes = 4 << 20
	largestOps   = 20_000
)

// sizeToTest returns the size to try for a limit, and whether that is the limit itself.
func sizeToTest(limit, largest int) (size int, exact bool) {
	if limit == 0 || limit > largest {
		return largest, false
	}
	return limit, true
}

func (s *harness) longestKey() int {
	n, _ := sizeToTest(s.MaxKey, largestKey)
	return n
}

// incompressible returns bytes that an engine cannot compress to fit.
func incompressible(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // never fails
	return b
}

func malformedWritesAreRefused(s *harness) {
	s.wantError("a write of an empty key", s.commit(nil, put(home, "", "v")), stores.ErrInvalid)
	for _, space := range []string{"", "a b", "a\x00", "a\n", "é", "\x7f", longestSpace + "n"} {
		s.wantError("a write to a space with a malformed name", s.commit(nil, put(space, "a", "v")), stores.ErrInvalid)
	}
	s.verifyAll()
}

func keyAndValueLimitsAreExact(s *harness) {
	if n, exact := sizeToTest(s.MaxKey, largestKey); exact {
		s.wantError("a key above MaxKey", s.commit(nil, stores.Write{Space: home, Key: incompressible(n + 1)}), stores.ErrTooLarge)
	}
	s.write(stores.Write{Space: longestSpace, Key: incompressible(s.longestKey()), Expires: inAnHour()})

	n, exact := sizeToTest(s.MaxValue, largestBytes)
	w := stores.Write{Space: home, Key: []byte("a"), Value: incompressible(n + 1), Expires: inAnHour()}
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

func batchLimitsAreExact(s *harness) {
	s.skipUnless(s.Atomic, "atomic")
	if n, exact := sizeToTest(s.MaxBatchOps, largestOps); exact {
		writes := make([]stores.Write, n)
		for i := range writes {
			writes[i] = put("ops", numberedKey(i), "")
		}
		s.wantError("a batch above MaxBatchOps", s.commit(when(absent(home, "a")), writes...), stores.ErrTooLarge)
		s.verifySpace("ops")
		s.commitIfAdmitted("a batch of MaxBatchOps", writes)
	}
	if n, exact := sizeToTest(s.MaxBatchBytes, largestBytes); exact {
		s.wantError("a batch above MaxBatchBytes", s.commit(nil, s.writesOfSize(n+1)...), stores.ErrTooLarge)
		s.verifySpace(home)
		s.commitIfAdmitted("a batch of MaxBatchBytes", s.writesOfSize(n))
	}
	s.verifyAll()
}

// commitIfAdmitted skips a batch that reaches one limit only by exceeding another.
func (s *harness) commitIfAdmitted(what string, writes []stores.Write) {
	s.Helper()
	if s.Admit(&stores.Batch{Writes: writes}) == nil {
		s.must(what, s.commit(nil, writes...))
	}
}

// writesOfSize returns writes within MaxValue for which Batch.Size is size.
func (s *harness) writesOfSize(size int) []stores.Write {
	longest, _ := sizeToTest(s.MaxValue, largestBytes)
	overhead := len(home) + len(numberedKey(0)) // of each write, beside its value
	writes := make([]stores.Write, size/(longest+overhead)+1)
	size -= len(writes) * overhead
	for i := range writes {
		n := size / (len(writes) - i)
		writes[i] = stores.Write{Space: home, Key: []byte(numberedKey(i)), Value: incompressible(n)}
		size -= n
	}
	return writes
}

func unorderedStoreRefusesRanges(s *harness) {
	s.skipUnless(!s.Ordered, "not ordered")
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

func nonAtomicStoreRefusesSeveralKeys(s *harness) {
	s.skipUnless(!s.Atomic, "not atomic")
	w := put(home, "a", "refused")
	s.wantError("writes of two keys", s.commit(nil, w, put(home, "b", "refused")), stores.ErrUnsupported)
	s.wantError("writes to two spaces", s.commit(nil, w, put("others", "a", "refused")), stores.ErrUnsupported)
	s.wantError("a check of another key", s.commit(when(absent(home, "b")), w), stores.ErrUnsupported)
	s.wantError("checks of two keys", s.commit(when(absent(home, "a"), absent(home, "b"))), stores.ErrUnsupported)
	s.verifyAll()
}
