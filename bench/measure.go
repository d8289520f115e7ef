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
	// clients, if set, make the calls in place of run, all at once.
	clients []*client

	latencies *histogram      // of the clients' calls, without the warm-up slice
	calls     int             // made so far
	slices    []time.Duration // the mean time of a call, in each slice
	allocs    float64         // of a call, in the latest slice
}

// cell is one contender's result. A size has bytes in place of a time.
type cell struct {
	time   time.Duration
	allocs float64
	bytes  int64
	p99    time.Duration // of a call's latency, where that is measured
}

// schedule says how long to measure: each trial gets one slice of time in each round.
type schedule struct {
	rounds int
	slice  time.Duration
	// mean reports the mean slice and not the median. The slow slices of a write are
	// part of its work.
	mean bool
}

// measureTrials gives each trial a slice of time in turn, so that noise falls on all
// alike. An extra round at the start warms them up. A call counts as units operations.
func measureTrials(trials []*trial, s schedule, units int) (map[string]cell, error) {
	random := rand.New(rand.NewPCG(4, 4))
	for round := range s.rounds + 1 {
		// The order changes, so that none always follows the same one's background work.
		for _, i := range random.Perm(len(trials)) {
			t := trials[i]
			// One that is far behind is not worth more of the run's time.
			if round > 1 && t.slices[len(t.slices)-1] > max(10*fastest(trials), s.slice) {
				continue
			}
			if err := t.runSlice(s.slice); err != nil {
				return nil, fmt.Errorf("%s: %w", t.name, err)
			}
		}
	}
	cells := map[string]cell{}
	for _, t := range trials {
		result := cell{time: t.typical(s.mean) / time.Duration(units), allocs: t.allocs / float64(units)}
		if t.latencies != nil {
			result.p99 = t.latencies.p99()
		}
		cells[t.name] = result
	}
	return cells, nil
}

// typical returns the median or the mean time of a call, without the warm-up slice.
func (t *trial) typical(mean bool) time.Duration {
	warm := slices.Sorted(slices.Values(t.slices[1:]))
	if !mean {
		return warm[len(warm)/2]
	}
	var average time.Duration
	for _, d := range warm {
		average += d / time.Duration(len(warm))
	}
	return average
}

// runSlice makes calls for about length, and records their mean cost. It times them
// in bursts, since reading the allocation counter is slow.
func (t *trial) runSlice(length time.Duration) error {
	if t.clients != nil {
		return t.serveSlice(length)
	}
	var spent cost
	calls := 0
	burst := 1
	for spent.time < length {
		if t.prepare != nil {
			t.prepare(t.calls)
		}
		err := spent.add(func() error {
			for i := range burst {
				if err := t.run(t.calls + i); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		calls += burst
		t.calls += burst
		if t.prepare == nil {
			callsToFillSlice := int((length-spent.time)*time.Duration(calls)/spent.time) + 1
			burst = max(min(8*calls, callsToFillSlice), 1)
		}
	}
	t.slices = append(t.slices, spent.time/time.Duration(calls))
	t.allocs = float64(spent.allocs) / float64(calls)
	return nil
}

// serveSlice is runSlice for concurrent calls. A call's cost is the elapsed time divided by
// their number, and so less than its latency.
func (t *trial) serveSlice(length time.Duration) error {
	if len(t.slices) <= 1 {
		t.latencies = new(histogram) // the second slice drops those of the warm-up
	}
	var spent cost
	var calls int
	err := spent.add(func() (err error) {
		calls, err = serveTogether(t.clients, length)
		return err
	})
	if err != nil {
		return err
	}
	for _, c := range t.clients {
		t.latencies.drain(&c.latencies)
	}
	t.slices = append(t.slices, spent.time/time.Duration(calls))
	t.allocs = float64(spent.allocs) / float64(calls)
	return nil
}

func fastest(trials []*trial) time.Duration {
	best := trials[0].slices[0]
	for _, t := range trials {
		best = min(best, slices.Min(t.slices))
	}
	return best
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

// expect returns err, or else compares a result's digest with the one worked out
// from the data.
func expect(got, want uint64, err error) error {
	if err != nil {
		return err
	}
	if got != want {
		return fmt.Errorf("wrong result: digest %d, want %d", got, want)
	}
	return nil
}
