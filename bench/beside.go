package main

import (
	"errors"
	"math/rand/v2"
	"time"
)

// writerPace is the time from one commit of the steady writer to its next, if the store keeps up.
const writerPace = time.Millisecond

// timeBesideWriter times gets by key, in each turn first alone and then beside a writer.
func (w *userWorkload) timeBesideWriter() error {
	return w.addRow(opBesideWriter, func(instances []*instance, cells map[string]cell) error {
		var trials []*trial
		for _, inst := range instances {
			trials = append(trials, &trial{inst: inst, run: func(i int) error { return w.getOne(inst, i) }})
		}
		alone := map[*trial][]cost{}
		err := w.runTurns(trials, func(t *trial) error {
			if _, err := t.runFor(w.schedule.slice); err != nil {
				return err
			}
			spent, err := t.runFor(w.schedule.turn / 3)
			if err != nil {
				return err
			}
			alone[t] = append(alone[t], spent)
			return w.readBesideWriter(t)
		})
		if err != nil {
			return err
		}
		for _, t := range trials {
			cells[t.inst.name] = cell{time: total(t.samples).perCall(), alone: total(alone[t]).perCall()}
		}
		return nil
	})
}

func (w *userWorkload) readBesideWriter(t *trial) error {
	t.inst.tuneFor(2)
	stop := make(chan struct{})
	stopped := make(chan error)
	go func() { stopped <- w.writeSteadily(t.inst, stop) }()
	spent, err := t.runFor(w.schedule.turn)
	close(stop)
	t.samples = append(t.samples, spent)
	return errors.Join(err, <-stopped)
}

// writeSteadily replaces the Bio of users at random, one in each commit, until stop is closed.
func (w *userWorkload) writeSteadily(inst *instance, stop <-chan struct{}) error {
	ticker := time.NewTicker(writerPace)
	defer ticker.Stop()
	random := rand.New(rand.NewPCG(6, uint64(len(inst.changed))))
	for {
		u := *inst.current(w.users[random.IntN(len(w.users))])
		u.Bio = w.bios[random.IntN(len(w.bios))]
		if err := inst.setBio(u.ID, u.Bio); err != nil {
			return err
		}
		inst.changed[u.ID] = &u
		select {
		case <-stop:
			return nil
		case <-ticker.C:
		}
	}
}
