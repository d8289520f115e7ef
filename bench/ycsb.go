package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const ycsbClients = 8

// ycsbWorkload runs YCSB's core workloads on the benchmark's users. An update replaces
// Bio, and a read-modify-write adds 1 to Age, so that a lost one shows.
type ycsbWorkload struct {
	*userWorkload
	// fixed has the fixedDigest of each loaded user.
	fixed []uint64
	keys  map[*instance]*keySequence
}

func newYCSB(users *userWorkload) *ycsbWorkload {
	w := &ycsbWorkload{userWorkload: users, keys: map[*instance]*keySequence{}}
	for _, u := range w.users {
		w.fixed = append(w.fixed, u.fixedDigest())
	}
	for _, inst := range w.instances {
		w.keys[inst] = newKeySequence(int64(len(w.users)))
	}
	return w
}

// timeYCSB times each mix, in a section of its own. No user may have been added since the load.
func (w *userWorkload) timeYCSB() error {
	main := w.section
	if !main.fullTargets {
		return nil
	}
	w.section = w.newSection("YCSB, " + main.title)
	w.section.fullTargets = true
	defer func() { w.section = main }()
	err := each(ycsbMixes, newYCSB(w).timeMix)
	slices.SortFunc(w.section.rows, func(a, b row) int { return strings.Compare(a.name, b.name) })
	return err
}

// fixedDigest is the digest of what no request changes, and what a new user shares with its model.
func (u *User) fixedDigest() uint64 {
	return mix(len(u.Email), len(u.Name), int(u.City[len(u.City)-1]),
		int(u.Created.Unix()), len(u.Tags[2]), len(u.Bio), int(u.AddressKeys[2]))
}

// checkUser checks the result of reading a key.
func (w *ycsbWorkload) checkUser(u *User, key int64) error {
	if u.ID != key {
		return fmt.Errorf("wrong result: user %d, want %d", u.ID, key)
	}
	return expect(u.fixedDigest(), w.fixed[(key-1)%int64(len(w.fixed))], nil)
}

func (w *ycsbWorkload) timeMix(m ycsbMix) error {
	op := mixed(m.name)
	if !w.chosen(op) {
		return nil
	}
	requests := m.requests(len(w.users), (1<<17)/w.shrink)
	newTrial := func(inst *instance) *trial {
		t := &trial{inst: inst}
		for i, list := range requests {
			t.clients = append(t.clients, &client{
				workload: w, id: i, inst: inst, keys: w.keys[inst], latest: m.latest, requests: list, bios: map[int64]string{},
			})
		}
		return t
	}
	return w.timeTurns(op, 1, newTrial, w.checkClients)
}

// checkClients works out from the clients' writes what an instance must now hold. Of several
// clients that updated a user any may have been last, so it asks the instance which.
func (w *ycsbWorkload) checkClients(t *trial) error {
	written := map[int64]*User{}
	expected := func(key int64) *User {
		if written[key] == nil {
			written[key] = new(*t.inst.current(w.users[key-1]))
		}
		return written[key]
	}
	lastBios := map[int64][]string{}
	for _, c := range t.clients {
		for _, key := range c.inserted {
			written[key] = w.newUser(key)
		}
		for _, key := range c.modified {
			expected(key).Age++
		}
		for key, bio := range c.bios {
			lastBios[key] = append(lastBios[key], bio)
		}
	}
	for key, bios := range lastBios {
		u, err := t.inst.users.get(key)
		if err != nil {
			return err
		}
		if !slices.Contains(bios, u.Bio) {
			return fmt.Errorf("wrong result: user %d has no client's last update", key)
		}
		expected(key).Bio = u.Bio
	}
	return w.checkWrites(t.inst, written)
}

// serveTogether runs the clients at once for about length, and returns how many requests they made.
func serveTogether(clients []*client, length time.Duration) (int, error) {
	var wg sync.WaitGroup
	var made atomic.Int64
	failures := make([]error, len(clients))
	start := time.Now()
	for i, c := range clients {
		wg.Go(func() {
			before := c.made
			failures[i] = c.serve(start, length)
			made.Add(int64(c.made - before))
		})
	}
	wg.Wait()
	return int(made.Load()), errors.Join(failures...)
}
