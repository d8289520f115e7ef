package main

import (
	"fmt"
	"runtime"
	"slices"
	"time"
)

// trial is one contender's part in an operation. Its ith call of run does the
// same work as every other contender's, and checks the result.
type trial struct {
	inst *instance
	run  func(i int) error
	// clients, if set, make the calls in place of run, all at once.
	clients []*client

	calls   int       // made so far
	samples []cost    // one for each slice or turn that counts
	latency histogram // of the clients' calls
}

// runFor makes calls for about length, and at least one.
func (t *trial) runFor(length time.Duration) (cost, error) {
	var spent cost
	err := spent.add(func() (err error) {
		if t.clients != nil {
			spent.calls, err = serveTogether(t.clients, length)
			return err
		}
		spent.calls, err = t.repeat(length)
		return err
	})
	return spent, err
}

// repeat calls run in bursts, since reading the clock would add to the time of a quick call.
func (t *trial) repeat(length time.Duration) (calls int, err error) {
	start := time.Now()
	for burst := 1; ; {
		for range burst {
			if err := t.run(t.calls); err != nil {
				return 0, err
			}
			t.calls++
		}
		calls += burst
		elapsed := max(time.Since(start), 1)
		if elapsed >= length {
			return calls, nil
		}
		callsToFill := int((length - elapsed) * time.Duration(calls) / elapsed)
		burst = max(min(calls, callsToFill/2), 1)
	}
}

// cost is the time and the allocations of some calls.
type cost struct {
	time   time.Duration
	allocs uint64
	calls  int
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

func (c cost) perCall() time.Duration { return c.time / time.Duration(c.calls) }

// cell returns the cost of one operation, where a call counts as units of them.
func (c cost) cell(units int) cell {
	operations := c.calls * units
	return cell{time: c.time / time.Duration(operations), allocs: float64(c.allocs) / float64(operations)}
}

func median(samples []cost) cost {
	sorted := slices.SortedFunc(slices.Values(samples), func(a, b cost) int { return int(a.perCall() - b.perCall()) })
	return sorted[len(sorted)/2]
}

func total(samples []cost) (sum cost) {
	for _, s := range samples {
		sum.time += s.time
		sum.allocs += s.allocs
		sum.calls += s.calls
	}
	return sum
}

// isBehind reports whether t is a peer that has so far taken more than factor times as long as
// another. Its time then decides no lead, and is not worth more of the run's.
func (t *trial) isBehind(trials []*trial, factor float64) bool {
	isMeasuredPeer := func(t *trial) bool { return t.inst.isPeer() && len(t.samples) > 0 }
	return isMeasuredPeer(t) && slices.ContainsFunc(trials, func(other *trial) bool {
		return isMeasuredPeer(other) && float64(total(t.samples).perCall()) > factor*float64(total(other.samples).perCall())
	})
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
