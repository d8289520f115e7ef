package storetest

import "github.com/kvmap/kvmap/stores"

// A driver may protect the keys that many commits check in a way of its own, or remember such checks.

func repeatedChecksSeeChanges(s *harness) {
	s.skipUnless(s.Atomic, "atomic")
	for _, space := range []string{"others", stores.ReadMostlySpace} {
		removals := map[string]func(){
			"a delete":              func() { s.write(remove(space, "shared")) },
			"an expiry in the past": func() { s.write(putUntil(space, "shared", "", longAgo)) },
			"DropSpace":             func() { s.drop(space) },
		}
		for name, removeShared := range removals {
			s.must("Absent after "+name, s.commit(when(absent(space, "shared")), put(home, "a", name)))
			s.write(put(space, "shared", ""))
			s.wantFailure("Absent after a put", 0, when(absent(space, "shared")), put(home, "a", "refused"))
			s.must("Present", s.commit(when(present(space, "shared")), put(home, "a", "checked")))
			removeShared()
			s.wantFailure("Present after "+name, 0, when(present(space, "shared")), put(home, "a", "refused"))
		}
	}
	s.verifyAll()
}

func presentChecksExcludeDeletes(s *harness) {
	s.skipUnless(s.Atomic, "atomic")
	var checks []stores.Check
	var writes []stores.Write
	for worker := range workers {
		checks = append(checks, present(home, numberedKey(worker)))
		writes = append(writes, put(home, numberedKey(worker), ""))
	}
	for range rounds / 2 {
		s.write(writes...)
		s.must("a first check of each key", s.commit(checks, put("others", "a", "")))
		s.wantOneWinner("commits that need every key and delete one each", func(worker int) ([]stores.Check, stores.Write) {
			return checks, remove(home, numberedKey(worker))
		})
	}
}
