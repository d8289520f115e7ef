package main

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"
)

// loader inserts records in batches, into one instance at a time. Its time runs until the
// instance has closed, which ends its work in the background.
type loader[T, K any] struct {
	records []*T
	batch   int
	pick    func(*database) table[T, K]
	// repeats is how many more times to load, each into an empty store, for a median.
	repeats int
}

var errSlowLoad = errors.New("the load is too slow for its time limit")

// addLoad is addRow for a load, which runs even if the flags leave out its row: the other rows need the records.
func (c *comparison) addLoad(op operation, measure func([]*instance, map[string]cell) error) error {
	if !c.chosen(op) {
		return measure(c.loaded(), map[string]cell{})
	}
	return c.addRow(op, measure)
}

func (l loader[T, K]) load(c *comparison, op operation) error {
	if !c.chosen(op) {
		l.repeats = 0
	}
	return c.addLoad(op, func(instances []*instance, cells map[string]cell) error {
		for _, inst := range instances {
			c.progress(c.section.title, op.name+": "+inst.name)
			spent, err := l.repeat(inst, c.loadLimit)
			if errors.Is(err, errSlowLoad) {
				inst.unloaded = true
				cells[inst.name] = cell{leftOut: slowLoad}
				continue
			}
			if err != nil {
				return fmt.Errorf("%s: %w", inst.name, err)
			}
			cells[inst.name] = spent.cell(1)
		}
		return nil
	})
}

func (l loader[T, K]) repeat(inst *instance, limit time.Duration) (cost, error) {
	samples := make([]cost, 1+l.repeats)
	for i := range samples {
		if i > 0 {
			if err := inst.empty(); err != nil {
				return cost{}, err
			}
		}
		samples[i].calls = len(l.records)
		err := inst.whileOpen(func() error {
			runtime.GC()
			return samples[i].add(func() error { return l.insertAll(inst, limit) })
		})
		if err != nil {
			return cost{}, err
		}
	}
	return median(samples), nil
}

func (l loader[T, K]) insertAll(inst *instance, limit time.Duration) error {
	start := time.Now()
	done := 0
	for batch := range slices.Chunk(l.records, l.batch) {
		// A load does not get quicker as the store grows, so the pace of its first quarter tells.
		share := max(float64(done)/float64(len(l.records)), 0.25)
		if inst.isPeer() && time.Since(start).Seconds() > share*limit.Seconds() {
			return errSlowLoad
		}
		done += len(batch)
		if err := l.pick(inst.database).insert(batch); err != nil {
			return err
		}
	}
	return inst.finish()
}
