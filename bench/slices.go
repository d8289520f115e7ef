package main

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"time"
)

// Reads are timed with every contender open. They take turns in short slices, so that noise
// falls on all alike, and the result is the median slice.

// timeSlices measures a read on each instance. A call counts as units operations.
func (c *comparison) timeSlices(op operation, units int, call func(inst *instance, i int) error) error {
	return c.addRow(op, func(instances []*instance, cells map[string]cell) error {
		var trials []*trial
		for _, inst := range instances {
			if err := warmPageCache(inst.dir); err != nil {
				return err
			}
			trials = append(trials, &trial{inst: inst, run: func(i int) error { return call(inst, i) }})
		}
		runtime.GC()
		if err := c.runRounds(trials); err != nil {
			return err
		}
		for _, t := range trials {
			cells[t.inst.name] = median(t.samples).cell(units)
		}
		return nil
	})
}

func (c *comparison) timeRead(op operation, call func(inst *instance, i int) error) error {
	return c.timeSlices(op, 1, call)
}

// runRounds gives the trials their slices. The first round warms them up, and counts only
// for a call so long that this makes no difference.
func (c *comparison) runRounds(trials []*trial) error {
	const longCall = 400 * time.Millisecond
	random := rand.New(rand.NewPCG(4, 4))
	for round := range c.schedule.rounds + 1 {
		var due []*trial
		for _, i := range random.Perm(len(trials)) {
			t := trials[i]
			if !t.isBehind(trials, 5) || t.samples[0].perCall() < c.schedule.slice {
				due = append(due, t)
			}
		}
		costs, err := c.quietRound(due)
		if err != nil {
			return err
		}
		for t, spent := range costs {
			if round > 0 || spent.perCall() > longCall {
				t.samples = append(t.samples, spent)
			}
		}
	}
	return nil
}

// quietRound gives each trial a slice. If a store changed its files meanwhile, it was compacting
// beside the reads, and the round is run again.
func (c *comparison) quietRound(trials []*trial) (map[*trial]cost, error) {
	const pause = 100 * time.Millisecond
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(pause) {
		before, err := fileSizes(c.root)
		if err != nil {
			return nil, err
		}
		costs := map[*trial]cost{}
		for _, t := range trials {
			costs[t], err = t.runFor(c.schedule.slice)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", t.inst.name, err)
			}
		}
		after, err := fileSizes(c.root)
		if err != nil {
			return nil, err
		}
		if maps.Equal(before, after) {
			return costs, nil
		}
		c.progress(c.section.title, "a store worked in the background, so the round is run again")
	}
	return nil, errors.New("a store keeps changing its files while it is only read")
}
