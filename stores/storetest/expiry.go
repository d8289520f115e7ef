package storetest

import (
	"errors"
	"time"

	"github.com/kvmap/kvmap/stores"
)

const longAgo = 1 // the first millisecond after the epoch

func inAnHour() int64 { return time.Now().Add(time.Hour).UnixMilli() }

func expiryIsStored(s *subject) {
	soon := inAnHour()
	lastYear := time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC).UnixMilli()
	justNow := time.Now().UnixMilli() - 1
	for _, expires := range []int64{soon, soon + 1, 0, lastYear, longAgo, soon, justNow, 0, -1} {
		s.write(putUntil(home, "a", "v", expires))
		s.verifyAll()
	}
	s.holds("Absent on a key written with an expiry in the past", absent(home, "a"))

	s.write(putUntil(home, "a", "v", soon))
	check := s.unchanged(home, "a")
	s.write(putUntil(home, "a", "v", soon+1))
	s.fails("Unchanged after the expiry moved by a millisecond", check)
}

// expiring is a space in which the keys a, c and e are about to expire.
type expiring struct {
	space    string
	deadline time.Time
	checks   []stores.Check // hold until the deadline
}

// prepareExpiry reports false if the store was too slow to be seen before the deadline.
func (s *subject) prepareExpiry(lifetime time.Duration) (expiring, bool) {
	s.Helper()
	space := home + lifetime.String()
	deadline := time.Now().Add(lifetime).Truncate(time.Millisecond)
	var writes []stores.Write
	for _, key := range []string{"a", "b", "c", "d", "e"} {
		writes = append(writes, putUntil(space, key, "brief", deadline.UnixMilli()))
	}
	s.write(writes...)
	s.write(put(space, "b", "made lasting"), putUntil(space, "d", "extended", inAnHour()))

	checks := when(present(space, "c"), s.unchanged(space, "c"))
	if s.Ordered {
		checks = append(checks, s.covered(0, stores.Range{Space: space}))
	}
	visits := 0
	err := s.store.Get(s.ctx, []stores.Key{keyOf(space, "c")}, func(int, stores.Entry) error { visits++; return nil })
	for _, check := range checks {
		err = errors.Join(err, s.send(when(check)))
	}
	if !time.Now().Before(deadline) {
		return expiring{}, false
	}
	if err != nil || visits != 1 {
		s.Fatalf("an entry before its expiry: Get visited it %d times, and the error of the checks is %v", visits, err)
	}
	return expiring{space, deadline, checks}, true
}

func expiryPasses(s *subject) {
	var x expiring
	for lifetime, ready := 100*time.Millisecond, false; !ready; lifetime *= 2 {
		x, ready = s.prepareExpiry(lifetime)
	}
	time.Sleep(time.Until(x.deadline) + 2*time.Millisecond)

	for _, check := range x.checks {
		s.fails("a check of an entry that has since expired", check)
	}
	s.verifySpace(x.space)
	s.verifyPages(0, stores.Range{Space: x.space, Limit: 1})
	if s.Ordered {
		s.verifyEachPage(stores.Range{Space: x.space, Limit: 1})
		s.verifyEachPage(stores.Range{Space: x.space, Limit: 1, Reverse: true})
		s.holds("RangeUnchanged over entries that had expired before the scan", s.covered(0, stores.Range{Space: x.space}))
	}
	s.must("Absent on an expired key", s.commit(when(absent(x.space, "c")), put(x.space, "c", "again")))
	s.verifySpace(x.space)
}
