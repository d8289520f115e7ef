package main

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"time"
)

// trial is one contender's part in an operation. Its ith call of run does the
// same work as every other contender's, and checks the result.
type trial struct {
	name string
	run  func(i int) error
	// prepare, if set, is called before each run, and is not timed.
	prepare func(i int)

	calls  int
	slices []time.Duration // the time of a call, in each slice
	allocs float64
}

// cell is one contender's result. A size has bytes in place of a time.
type cell struct {
	time   time.Duration
	allocs float64
	bytes  int64
}

// pace says how long to measure.
type pace struct {
	rounds int
	slice  time.Duration
	// mean keeps the slow slices in, which for writes are part of the work.
	mean bool
}

// race gives each trial a slice of time in turn, for some rounds, so that noise
// falls on all alike. A call counts as units operations. The result is each
// trial's median slice, or its mean.
func race(trials []*trial, p pace, units int) (map[string]cell, error) {
	random := rand.New(rand.NewPCG(4, 4))
	for round := range p.rounds + 1 {
		order := random.Perm(len(trials)) // so that none always follows the same one's background work
		for i := range trials {
			t := trials[order[i]]
			// One that is far behind is not worth more of the run's time.
			if round > 1 && t.slices[len(t.slices)-1] > max(10*fastest(trials), p.slice) {
				continue
			}
			if err := t.slice(p.slice); err != nil {
				return nil, fmt.Errorf("%s: %w", t.name, err)
			}
		}
	}
	cells := map[string]cell{}
	for _, t := range trials {
		warm := slices.Sorted(slices.Values(t.slices[1:]))
		typical := warm[len(warm)/2]
		if p.mean {
			typical = 0
			for _, d := range warm {
				typical += d / time.Duration(len(warm))
			}
		}
		cells[t.name] = cell{time: typical / time.Duration(units), allocs: t.allocs / float64(units)}
	}
	return cells, nil
}

func fastest(trials []*trial) time.Duration {
	best := trials[0].slices[0]
	for _, t := range trials {
		best = min(best, slices.Min(t.slices))
	}
	return best
}

func (t *trial) slice(length time.Duration) error {
	var spent cost
	calls := 0
	for burst := 1; spent.time < length; {
		if t.prepare != nil {
			t.prepare(t.calls)
		}
		err := spent.add(func() (err error) {
			for i := 0; i < burst && err == nil; i++ {
				err = t.run(t.calls + i)
			}
			return err
		})
		if err != nil {
			return err
		}
		calls, t.calls = calls+burst, t.calls+burst
		if t.prepare == nil {
			burst = max(min(8*calls, int((length-spent.time)*time.Duration(calls)/spent.time)+1), 1)
		}
	}
	t.slices = append(t.slices, spent.time/time.Duration(calls))
	t.allocs = float64(spent.allocs) / float64(calls)
	return nil
}

// cost is the time and the allocations of some work.
type cost struct {
	time   time.Duration
	allocs uint64
}

func (c *cost) add(work func() error) error {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	start := time.Now()
	err := work()
	c.time += max(time.Since(start), 1)
	runtime.ReadMemStats(&after)
	c.allocs += after.Mallocs - before.Mallocs
	return err
}

// expect compares a result's digest with the one worked out from the data.
func expect(got, want uint64, err error) error {
	if err == nil && got != want {
		return fmt.Errorf("wrong result: digest %d, want %d", got, want)
	}
	return err
}
