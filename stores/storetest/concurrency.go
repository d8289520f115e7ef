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

const workers, rounds = 4, 12

// together starts the workers at the same moment, and waits for them.
func (s *subject) together(work func(worker int) error) {
	s.Helper()
	var wg sync.WaitGroup
	start := make(chan struct{})
	errs := make([]error, workers)
	for worker := range workers {
		wg.Go(func() { <-start; errs[worker] = work(worker) })
	}
	close(start)
	wg.Wait()
	s.must("concurrent calls", errors.Join(errs...))
}

// race commits a batch for each worker, all at once. The batches exclude one
// another, so exactly one must be applied.
func (s *subject) race(what string, batch func(worker int) ([]stores.Check, stores.Write)) {
	s.Helper()
	errs := make([]error, workers)
	s.together(func(worker int) error {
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

func noUpdateIsLost(s *subject) {
	s.together(func(int) error {
		for done, conflicts := 0, 0; done < rounds; {
			tally, check, err := s.observe(home, "tally")
			if err == nil {
				err = s.send(when(check), put(home, "tally", tally+"|"))
			}
			switch {
			case err == nil:
				done++
			case errors.Is(err, stores.ErrConflict) && conflicts < workers*rounds:
				conflicts++ // each takes a commit by another worker
			default:
				return err
			}
		}
		return nil
	})
	s.model.apply([]stores.Write{put(home, "tally", strings.Repeat("|", workers*rounds))})
	s.verifyAll()
}

func oneInsertWins(s *subject) {
	for round := range rounds {
		s.race("inserts of one key", func(worker int) ([]stores.Check, stores.Write) {
			return when(absent(home, numbered(round))), put(home, numbered(round), numbered(worker))
		})
	}
}

func noWriteSkew(s *subject) {
	s.onlyIf(s.Atomic, "atomic")
	for round := range rounds {
		// The keys are absent at first, and present as their workers win.
		var checks []stores.Check
		for worker := range workers {
			checks = append(checks, s.unchanged(home, numbered(worker)))
		}
		s.race("commits that check every key and write one each", func(worker int) ([]stores.Check, stores.Write) {
			return checks, put(home, numbered(worker), numbered(round))
		})
	}
}

func noPhantoms(s *subject) {
	s.onlyIf(s.Ordered && s.Atomic, "ordered and atomic")
	for round := range rounds {
		check := s.covered(0, stores.Range{Space: home, Start: []byte(numbered(round))})
		s.race("commits that check a range and insert into it", func(worker int) ([]stores.Check, stores.Write) {
			return when(check), put(home, numbered(round)+numbered(worker), "")
		})
	}
}

func batchesDoNotInterleave(s *subject) {
	s.onlyIf(s.Atomic, "atomic")
	s.together(func(worker int) error {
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
func (s *subject) pairIsEqual() error {
	a, checkA, errA := s.observe(home, "a")
	b, checkB, errB := s.observe("others", "b")
	if err := errors.Join(errA, errB); err != nil {
		return err
	}
	err := s.send(when(checkA, checkB))
	switch {
	case errors.Is(err, stores.ErrConflict):
		return nil
	case err == nil && a != b:
		return fmt.Errorf("a commit confirmed %q and %q in keys that are only written together", a, b)
	}
	return err
}

func readsSeeFinishedCommits(s *subject) {
	s.write(put(home, "a", numbered(0)))
	var finished atomic.Int64
	var stop atomic.Bool
	s.together(func(worker int) (err error) {
		defer stop.Store(true)
		for i := 1; worker == 0 && i <= 2*rounds && err == nil; i++ {
			err = s.send(nil, put(home, "a", numbered(i)))
			finished.Store(int64(i))
		}
		for worker > 0 && !stop.Load() && err == nil {
			err = s.readsAtLeast(numbered(int(finished.Load())))
		}
		return err
	})
	s.must("after the last commit", s.readsAtLeast(numbered(2*rounds)))
}

func (s *subject) readsAtLeast(oldest string) error {
	var got string
	err := s.store.Get(s.ctx, []stores.Key{keyOf(home, "a")}, func(_ int, e stores.Entry) error {
		got = string(e.Value)
		return nil
	})
	if err == nil && got < oldest {
		return fmt.Errorf("a Get gave %q after the commit of %q had returned", got, oldest)
	}
	runtime.Gosched() // lets the writer on where cores are few
	return err
}
