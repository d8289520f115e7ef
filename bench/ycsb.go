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
	bios  []string // what updates write
	keys  map[*instance]*keySequence
}

// runYCSB loads the users, times each mix, and checks what is stored after reopening.
func runYCSB(r *run, title string) (err error) {
	c, err := r.newComparison(title, contenders)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.close()) }()
	c.section.judged = true
	w, err := loadYCSB(c, targetUsers/r.shrink)
	if err != nil {
		return err
	}
	if err := each(ycsbMixes, w.timeMix); err != nil {
		return err
	}
	slices.SortFunc(c.section.rows, func(a, b row) int { return strings.Compare(a.name, b.name) })
	for inst, changed := range w.changed {
		if len(changed) == 0 {
			continue
		}
		if err := w.checkWrites(inst, changed); err != nil {
			return fmt.Errorf("%s: %w", inst.name, err)
		}
	}
	return nil
}

// loadYCSB loads n users, and reads them all to fill each instance's caches.
func loadYCSB(c *comparison, n int) (*ycsbWorkload, error) {
	w := &ycsbWorkload{userWorkload: newUserWorkload(c, n), keys: map[*instance]*keySequence{}}
	var keys []int64
	for _, u := range w.users {
		keys = append(keys, u.ID)
		w.fixed = append(w.fixed, u.fixedDigest())
	}
	g := newGenerator(5, n)
	for range 1000 {
		w.bios = append(w.bios, g.text(len(w.users[0].Bio)))
	}
	if err := load(c, opLoad, w.users, batchSize, usersOf); err != nil {
		return nil, err
	}
	c.section.rows = nil // the main table reports the load
	for _, inst := range c.instances {
		inst.tuneFor(ycsbClients)
		w.changed[inst] = map[int64]*User{}
		w.keys[inst] = newKeySequence(int64(n))
		for chunk := range slices.Chunk(keys, bulkKeys) {
			if _, err := inst.users.getMany(chunk); err != nil {
				return nil, fmt.Errorf("%s: %w", inst.name, err)
			}
		}
	}
	return w, nil
}

// fixedDigest is the digest of what no request changes, and what a new user shares with its model.
func (u *User) fixedDigest() uint64 {
	return mix(len(u.Email), len(u.Name), int(u.City[len(u.City)-1]),
		int(u.Created.Unix()), len(u.Tags[2]), len(u.Bio), int(u.AddressKeys[2]))
}

// newUser copies a loaded user under a new key and e-mail address, which is cheap enough
// for a timed loop. The address keeps its length.
func (w *ycsbWorkload) newUser(key int64) *User {
	n := int64(len(w.users))
	u := *w.users[(key-1)%n]
	u.ID = key
	u.Email = fmt.Sprintf("%s%07d.com", strings.TrimSuffix(u.Email, "example.com"), (key-1)/n)
	return &u
}

// checkUser checks the result of reading a key.
func (w *ycsbWorkload) checkUser(u *User, key int64) error {
	if u.ID != key {
		return fmt.Errorf("wrong result: user %d, want %d", u.ID, key)
	}
	return expect(u.fixedDigest(), w.fixed[(key-1)%int64(len(w.fixed))], nil)
}

func (w *ycsbWorkload) timeMix(m ycsbMix) error {
	requests := m.requests(len(w.users), (1<<17)/w.shrink)
	clients := map[*instance][]*client{}
	err := w.time(mixed(m.name), 1, func(inst *instance) trial {
		for _, list := range requests {
			clients[inst] = append(clients[inst], &client{
				workload: w, inst: inst, keys: w.keys[inst], latest: m.latest, requests: list, bios: map[int64]string{},
			})
		}
		return trial{clients: clients[inst]}
	})
	if err != nil {
		return err
	}
	for inst, its := range clients {
		if err := w.settle(inst, its); err != nil {
			return fmt.Errorf("after %s: %s: %w", m.name, inst.name, err)
		}
	}
	return nil
}

// settle works out from the clients' writes what an instance must now hold. Of several
// clients that updated a user any may have been last, so it asks the instance which.
func (w *ycsbWorkload) settle(inst *instance, clients []*client) error {
	changed := w.changed[inst]
	expected := func(key int64) *User {
		if changed[key] == nil {
			changed[key] = new(*w.users[key-1])
		}
		return changed[key]
	}
	lastBios := map[int64][]string{}
	for _, c := range clients {
		for _, key := range c.inserted {
			changed[key] = w.newUser(key)
		}
		for _, key := range c.modified {
			expected(key).Age++
		}
		for key, bio := range c.bios {
			lastBios[key] = append(lastBios[key], bio)
		}
	}
	for key, bios := range lastBios {
		u, err := inst.users.get(key)
		if err != nil {
			return err
		}
		if !slices.Contains(bios, u.Bio) {
			return fmt.Errorf("wrong result: user %d has no client's last update", key)
		}
		expected(key).Bio = u.Bio
	}
	return nil
}

// serveTogether runs the clients at once for about length, and returns how many requests they made.
func serveTogether(clients []*client, length time.Duration) (int, error) {
	var wg sync.WaitGroup
	var total atomic.Int64
	failures := make([]error, len(clients))
	start := time.Now()
	for i, c := range clients {
		wg.Go(func() {
			before := c.made
			failures[i] = c.serve(start, length)
			total.Add(int64(c.made - before))
		})
	}
	wg.Wait()
	return int(total.Load()), errors.Join(failures...)
}
