package storetest

import (
	"errors"
	"time"

	"github.com/kvmap/kvmap/stores"
)

const longAgo = 1 // the first millisecond after the epoch

func inAnHour() int64 { return time.Now().Add(time.Hour).UnixMilli() }

func expiryIsStored(s *harness) {
	soon := inAnHour()
	lastYear := time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC).UnixMilli()
	justNow := time.Now().UnixMilli() - 1
	for _, expires := range []int64{soon, soon + 1, 0, lastYear, longAgo, soon, justNow, 0, -1} {
		s.write(putUntil(home, "a", "v", expires))
		s.verifyAll()
	}
	s.wantHolds("Absent on a key written with an expiry in the past", absent(home, "a"))

	s.write(putUntil(home, "a", "v", soon))
	check := s.unchangedCheck(home, "a")
	s.write(putUntil(home, "a", "v", soon+1))
	s.wantFails("Unchanged after the expiry moved by a millisecond", check)
}

// expiringSpace is a space in which the keys a, c and e are about to expire.
type expiringSpace struct {
	space    string
	deadline time.Time
	checks   []stores.Check // hold until the deadline
}

// tryPrepareExpiry writes entries that expire after lifetime, and verifies that they
// are there until then. It returns false if they expired before it could tell.
func (s *harness) tryPrepareExpiry(lifetime time.Duration) (expiringSpace, bool) {
	s.Helper()
	space := home + lifetime.String()
	deadline := time.Now().Add(lifetime).Truncate(time.Millisecond)
	var writes []stores.Write
	for _, key := range []string{"a", "b", "c", "d", "e"} {
		writes = append(writes, putUntil(space, key, "brief", deadline.UnixMilli()))
	}
	s.write(writes...)
	s.write(put(space, "b", "made lasting"), putUntil(space, "d", "extended", inAnHour()))

	checks := when(present(space, "c"), s.unchangedCheck(space, "c"))
	if s.Ordered {
		checks = append(checks, s.rangeCheck(0, stores.Range{Space: space}))
	}
	visits := 0
	err := s.store.Get(s.ctx, []stores.Key{keyOf(space, "c")}, func(int, stores.Entry) error {
		visits++
		return nil
	})
	for _, check := range checks {
		err = errors.Join(err, s.send(when(check)))
	}
	if !time.Now().Before(deadline) {
		return expiringSpace{}, false
	}
	if err != nil || visits != 1 {
		s.Fatalf("an entry before its expiry: Get visited it %d times, and the error of the checks is %v", visits, err)
	}
	return expiringSpace{space: space, deadline: deadline, checks: checks}, true
}

// prepareExpiry doubles the lifetime of the entries until the store is fast enough for it.
func (s *harness) prepareExpiry() expiringSpace {
	s.Helper()
	for lifetime := 100 * time.Millisecond; ; lifetime *= 2 {
		if x, ok := s.tryPrepareExpiry(lifetime); ok {
			return x
		}
	}
}

func expiryPasses(s *harness) {
	x := s.prepareExpiry()
	time.Sleep(time.Until(x.deadline) + 2*time.Millisecond)

	for _, check := range x.checks {
		s.wantFails("a check of an entry that has since expired", check)
	}
	s.verifySpace(x.space)
	s.verifyPages(0, stores.Range{Space: x.space, Limit: 1})
	if s.Ordered {
		s.verifyEachPage(stores.Range{Space: x.space, Limit: 1})
		s.verifyEachPage(stores.Range{Space: x.space, Limit: 1, Reverse: true})
		s.wantHolds("RangeUnchanged over entries that had expired before the scan", s.rangeCheck(0, stores.Range{Space: x.space}))
	}
	s.must("Absent on an expired key", s.commit(when(absent(x.space, "c")), put(x.space, "c", "again")))
	s.verifySpace(x.space)
}
