package main

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
)

// Writes are timed with one contender open at a time, in a few long turns. A turn's time runs
// until the store has closed, so it has all the work that the store puts off, and none of that
// falls on another's. The result is the mean of the turns.

// timeTurns measures an operation that writes on each instance. A call counts as units operations.
// After the last turn check gets each trial, with its store opened again.
func (w *userWorkload) timeTurns(op operation, units int, newTrial func(*instance) *trial, check func(*trial) error) error {
	var trials []*trial
	err := w.addRow(op, func(instances []*instance, cells map[string]cell) error {
		for _, inst := range instances {
			trials = append(trials, newTrial(inst))
		}
		if err := w.runTurns(trials, w.timeTurn); err != nil {
			return err
		}
		for _, t := range trials {
			result := total(t.samples).cell(units)
			result.p99 = t.latency.p99()
			cells[t.inst.name] = result
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, t := range trials {
		if err := t.inst.whileOpen(func() error { return check(t) }); err != nil {
			return fmt.Errorf("after %s: %s: %w", op.name, t.inst.name, err)
		}
	}
	return nil
}

// runTurns calls turn with each trial's store open and warm, and every other closed.
func (w *userWorkload) runTurns(trials []*trial, turn func(*trial) error) error {
	if err := w.closeAll(); err != nil {
		return err
	}
	order := slices.Clone(trials)
	for range w.schedule.turns {
		for _, t := range order {
			if t.isBehind(trials, 1.5) {
				continue
			}
			err := t.inst.whileOpen(func() error {
				if err := w.warmUp(t.inst); err != nil {
					return err
				}
				return turn(t)
			})
			if err != nil {
				return fmt.Errorf("%s: %w", t.inst.name, err)
			}
		}
		slices.Reverse(order) // so that a drift in the machine's speed falls on all alike
	}
	return nil
}

// warmUp fills the caches of a store that has just been opened with what a write looks up:
// the users, and their unique index.
func (w *userWorkload) warmUp(inst *instance) error {
	if err := touchPages[User](inst.users, len(w.users)); err != nil {
		return err
	}
	const entriesInAPage = 50
	if !slices.Contains(inst.scansFor, opUnique.name) {
		for i := range len(w.users) / entriesInAPage {
			if _, err := inst.byEmail(w.users[w.at(i)].Email); err != nil {
				return err
			}
		}
	}
	runtime.GC()
	return nil
}

// touchPages reads enough of the records with keys from 1 to n to reach every page that has some.
func touchPages[T any](t table[T, int64], n int) error {
	const recordsInAPage = 8
	var keys []int64
	for key := 1; key <= n; key += recordsInAPage {
		keys = append(keys, int64(key))
	}
	for chunk := range slices.Chunk(keys, bulkKeys) {
		if _, err := t.getMany(chunk); err != nil {
			return err
		}
	}
	return nil
}

// timeTurn makes calls for the length of a turn, and closes the store. The first calls create logs,
// connections and statements, and are not timed.
func (w *userWorkload) timeTurn(t *trial) error {
	if t.clients != nil {
		t.inst.tuneFor(len(t.clients))
	}
	if _, err := t.runFor(w.schedule.turn / 50); err != nil {
		return err
	}
	for _, c := range t.clients {
		clear(c.latencies[:])
	}
	spent, err := t.runFor(w.schedule.turn)
	if err := errors.Join(err, spent.add(t.inst.finish)); err != nil {
		return err
	}
	for _, c := range t.clients {
		t.latency.drain(&c.latencies)
	}
	t.samples = append(t.samples, spent)
	return nil
}
