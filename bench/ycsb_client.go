package main

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// client makes requests of one instance, each as soon as the last is answered.
type client struct {
	workload *ycsbWorkload
	id       int
	inst     *instance
	keys     *keySequence
	latest   bool
	requests []request // repeated when they run out

	made      int
	latencies histogram
	// These are its writes: the last Bio for each key, and a key for each other write.
	bios               map[int64]string
	inserted, modified []int64
}

// serve makes at least one request, and goes on until length has passed since start.
func (c *client) serve(start time.Time, length time.Duration) error {
	began := time.Since(start)
	for {
		if err := c.do(c.requests[c.made%len(c.requests)]); err != nil {
			return err
		}
		c.made++
		ended := time.Since(start)
		c.latencies.record(ended - began)
		if ended >= length {
			return nil
		}
		began = ended
	}
}

func (c *client) do(r request) error {
	key := 1 + int64(r.offset)
	if c.latest {
		key = c.keys.stored.Load() - int64(r.offset)
	}
	switch r.action {
	case actUpdate:
		bio := c.workload.bios[(c.made*ycsbClients+c.id)%len(c.workload.bios)]
		c.bios[key] = bio
		return c.inst.setBio(key, bio)
	case actInsert:
		return c.insert()
	case actScan:
		return c.scan(key, int(r.rows))
	case actModify:
		c.modified = append(c.modified, key)
		return c.fetch(c.inst.addYear, key)
	default:
		return c.fetch(c.inst.users.get, key)
	}
}

// fetch checks the user that a call returns.
func (c *client) fetch(call func(int64) (*User, error), key int64) error {
	u, err := call(key)
	if err != nil {
		return err
	}
	return c.workload.checkUser(u, key)
}

func (c *client) insert() error {
	key := c.keys.issued.Add(1)
	if err := c.inst.insertShared(c.workload.newUser(key)); err != nil {
		return err
	}
	c.keys.acknowledge(key)
	c.inserted = append(c.inserted, key)
	return nil
}

// scan checks that no user is missing who was stored before it began. Later ones may be.
func (c *client) scan(from int64, rows int) error {
	certain := min(rows, int(c.keys.stored.Load()-from+1))
	found, err := c.inst.fromKey(from, rows)
	if err != nil {
		return err
	}
	if len(found) < certain || len(found) > rows {
		return fmt.Errorf("wrong result: %d users from %d on, want %d to %d", len(found), from, certain, rows)
	}
	key := from
	for i, u := range found {
		if i >= certain {
			key = max(key, u.ID)
		}
		if err := c.workload.checkUser(u, key); err != nil {
			return err
		}
		key++
	}
	return nil
}

// keySequence hands out the keys of new users, whose inserts may end in any order.
type keySequence struct {
	issued atomic.Int64
	stored atomic.Int64 // every key up to this one can be read

	mu    sync.Mutex
	ahead map[int64]bool // inserted, while a lower key is not yet
}

func newKeySequence(last int64) *keySequence {
	s := &keySequence{ahead: map[int64]bool{}}
	s.issued.Store(last)
	s.stored.Store(last)
	return s
}

func (s *keySequence) acknowledge(key int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ahead[key] = true
	for s.ahead[s.stored.Load()+1] {
		delete(s.ahead, s.stored.Add(1))
	}
}
