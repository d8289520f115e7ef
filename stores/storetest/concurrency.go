package storetest

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/kvmap/kvmap/stores"
)

const (
	workers = 4
	rounds  = 12
)

// runWorkers starts the workers at the same moment, and waits for them.
func (s *harness) runWorkers(work func(worker int) error) {
	s.Helper()
	var wg sync.WaitGroup
	start := make(chan struct{})
	errs := make([]error, workers)
	for worker := range workers {
		wg.Go(func() {
			<-start
			errs[worker] = work(worker)
		})
	}
	close(start)
	wg.Wait()
	s.must("concurrent calls", errors.Join(errs...))
}

// wantOneWinner commits a batch for each worker, all at once. The batches exclude one
// another, so exactly one must be applied.
func (s *harness) wantOneWinner(what string, batch func(worker int) ([]stores.Check, stores.Write)) {
	s.Helper()
	errs := make([]error, workers)
	s.runWorkers(func(worker int) error {
		errs[worker] = s.send(batch(worker))
		return nil
	})
	winners := 0
	for worker, err := range errs {
		if err != nil {
			s.failedCheck(what, err)
			continue
		}
		_, w := batch(worker)
		s.model.apply([]stores.Write{w})
		winners++
	}
	if winners != 1 {
		s.Fatalf("%s: %d commits were applied, want 1", what, winners)
	}
	s.verifySpace(home)
}

func noUpdateIsLost(s *harness) {
	s.runWorkers(func(int) error {
		conflicts := 0
		for done := 0; done < rounds; {
			err := s.incrementCounter()
			// Each conflict takes a commit by another worker, which bounds their number.
			if errors.Is(err, stores.ErrConflict) && conflicts < workers*rounds {
				conflicts++
				continue
			}
			if err != nil {
				return err
			}
			done++
		}
		return nil
	})
	s.model.apply([]stores.Write{put(home, "counter", strings.Repeat("|", workers*rounds))})
	s.verifyAll()
}

// incrementCounter makes a value one byte longer, unless it changes meanwhile.
func (s *harness) incrementCounter() error {
	value, check, err := s.readWithCheck(home, "counter")
	if err != nil {
		return err
	}
	return s.send(when(check), put(home, "counter", value+"|"))
}

func oneInsertWins(s *harness) {
	for round := range rounds {
		s.wantOneWinner("inserts of one key", func(worker int) ([]stores.Check, stores.Write) {
			return when(absent(home, numberedKey(round))), put(home, numberedKey(round), numberedKey(worker))
		})
	}
}

func noWriteSkew(s *harness) {
	s.skipUnless(s.Atomic, "atomic")
	for round := range rounds {
		// The keys are absent at first, and present as their workers win.
		var checks []stores.Check
		for worker := range workers {
			checks = append(checks, s.unchangedCheck(home, numberedKey(worker)))
		}
		s.wantOneWinner("commits that check every key and write one each", func(worker int) ([]stores.Check, stores.Write) {
			return checks, put(home, numberedKey(worker), numberedKey(round))
		})
	}
}

func noPhantoms(s *harness) {
	s.skipUnless(s.Ordered && s.Atomic, "ordered and atomic")
	for round := range rounds {
		check := s.rangeCheck(0, stores.Range{Space: home, Start: []byte(numberedKey(round))})
		s.wantOneWinner("commits that check a range and insert into it", func(worker int) ([]stores.Check, stores.Write) {
			return when(check), put(home, numberedKey(round)+numberedKey(worker), "")
		})
	}
}

func batchesDoNotInterleave(s *harness) {
	s.skipUnless(s.Atomic, "atomic")
	s.runWorkers(func(worker int) error {
		for round := range rounds {
			value := fmt.Sprint(worker, round)
			writes := []stores.Write{put(home, "a", value), put("others", "b", value)}
			if worker%2 == 1 {
				slices.Reverse(writes) // a driver that locks in this order deadlocks
			}
			if err := errors.Join(s.send(nil, writes...), s.pairIsEqual()); err != nil {
				return err
			}
		}
		return nil
	})
	s.must("after the last commit", s.pairIsEqual())
}

// pairIsEqual reads two keys that are always written together. If a commit
// confirms both reads, they saw the same batch.
func (s *harness) pairIsEqual() error {
	a, checkA, err := s.readWithCheck(home, "a")
	if err != nil {
		return err
	}
	b, checkB, err := s.readWithCheck("others", "b")
	if err != nil {
		return err
	}
	err = s.send(when(checkA, checkB))
	if errors.Is(err, stores.ErrConflict) {
		return nil
	}
	if err != nil {
		return err
	}
	if a != b {
		return fmt.Errorf("a commit confirmed %q and %q in keys that are only written together", a, b)
	}
	return nil
}

func readsSeeFinishedCommits(s *harness) {
	s.write(put(home, "a", numberedKey(0)))
	var finished atomic.Int64 // the number of the last commit that has returned
	var stop atomic.Bool
	write := func() error {
		for i := 1; i <= 2*rounds; i++ {
			if err := s.send(nil, put(home, "a", numberedKey(i))); err != nil {
				return err
			}
			finished.Store(int64(i))
		}
		return nil
	}
	read := func() error {
		for !stop.Load() {
			if err := s.readsAtLeast(numberedKey(int(finished.Load()))); err != nil {
				return err
			}
			runtime.Gosched() // lets the writer run where cores are few
		}
		return nil
	}
	s.runWorkers(func(worker int) error {
		defer stop.Store(true)
		if worker == 0 {
			return write()
		}
		return read()
	})
	s.must("after the last commit", s.readsAtLeast(numberedKey(2*rounds)))
}

// readsAtLeast returns an error if the key a has a value older than oldest.
func (s *harness) readsAtLeast(oldest string) error {
	var got string
	err := s.store.Get(s.ctx, []stores.Key{keyOf(home, "a")}, func(_ int, e stores.Entry) error {
		got = string(e.Value)
		return nil
	})
	if err != nil {
		return err
	}
	if got < oldest {
		return fmt.Errorf("a Get gave %q after the commit of %q had returned", got, oldest)
	}
	return nil
}
