package main

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
)

// timeWrite times a write operation, and then checks what each instance has stored.
// The ith call writes the users that next returns for i. That is part of the time, and so must be
// quick: a store would work in the background while the clock was stopped.
func (w *userWorkload) timeWrite(
	op operation, units int, next func(inst *instance, i int) []*User, write func(*instance, []*User) error,
) error {
	newTrial := func(inst *instance) *trial {
		return &trial{inst: inst, run: func(i int) error { return write(inst, next(inst, i)) }}
	}
	return w.timeTurns(op, units, newTrial, func(t *trial) error {
		written := map[int64]*User{}
		for i := range t.calls {
			for _, u := range next(t.inst, i) {
				written[u.ID] = u
			}
		}
		return w.checkWrites(t.inst, written)
	})
}

// checkWrites records that an instance has written some users, and reads them all. It checks
// the indexes only for the first and the last of them, since some peers' are slow.
func (w *userWorkload) checkWrites(inst *instance, written map[int64]*User) error {
	if len(written) == 0 {
		return nil
	}
	maps.Copy(inst.changed, written)
	asWritten := func(u *User, key int64) bool { return u != nil && sameUser(u, written[key]) }
	keys := slices.Sorted(maps.Keys(written))
	for chunk := range slices.Chunk(keys, bulkKeys) {
		found, err := inst.users.getMany(chunk)
		if err != nil {
			return err
		}
		if !slices.EqualFunc(found, chunk, asWritten) {
			return fmt.Errorf("wrong result: the users from %d on are not as written", chunk[0])
		}
	}
	first := written[keys[0]]
	last := written[keys[len(keys)-1]]
	return errors.Join(w.checkIndexes(inst, first), w.checkIndexes(inst, last))
}

// checkIndexes looks u up by e-mail address and by city.
func (w *userWorkload) checkIndexes(inst *instance, u *User) error {
	var want uint64
	for _, other := range w.users {
		if other.City == u.City && inst.changed[other.ID] == nil {
			want += other.digest()
		}
	}
	for _, other := range inst.changed {
		if other.City == u.City {
			want += other.digest()
		}
	}
	if got, err := inst.byEmail(u.Email); err != nil || !sameUser(got, u) {
		return errors.Join(err, fmt.Errorf("user %d is not found by its e-mail address", u.ID))
	}
	neighbours, err := inst.byCity(u.City)
	return expect(unorderedDigest(neighbours), want, err)
}

func (w *userWorkload) timeUpdates() error {
	order := rand.New(rand.NewPCG(3, 3)).Perm(len(w.users))
	n := min(batchSize, len(order))
	g := newGenerator(3, len(w.users))
	cities := make([]string, 65_537) // a prime, so that a user's next update has another
	for i := range cities {
		cities[i] = g.city()
	}
	return w.timeWrite(opUpdate, n, func(inst *instance, i int) []*User {
		batch := make([]*User, n)
		for j := range batch {
			batch[j] = new(*inst.current(w.users[order[(i*n+j)%len(order)]]))
			batch[j].City = cities[(i*n+j)%len(cities)]
		}
		return batch
	}, (*instance).update)
}

// newUser copies a loaded user under a new key and e-mail address, which is cheap enough
// for a timed loop. The address keeps its length.
func (w *userWorkload) newUser(key int64) *User {
	n := int64(len(w.users))
	u := *w.users[(key-1)%n]
	u.ID = key
	u.Email = fmt.Sprintf("%s%07d.com", strings.TrimSuffix(u.Email, "example.com"), (key-1)/n)
	return &u
}

// newUsers returns a source of n new users a call, with keys after last.
func (w *userWorkload) newUsers(last int64, n int) func(*instance, int) []*User {
	return func(_ *instance, i int) []*User {
		return generate(n, func(j int64) *User { return w.newUser(last + int64(i*n) + j) })
	}
}

func (w *userWorkload) timeInserts() error {
	const (
		inARow     = 20 // inserts in a call by the single writer
		eachWriter = 8  // inserts in a call by each of the concurrent writers
		concurrent = writers * eachWriter
	)
	insertInARow := func(inst *instance, users []*User) error {
		return each(users, func(u *User) error { return inst.users.insert([]*User{u}) })
	}
	insertConcurrently := func(inst *instance, users []*User) error {
		return together(func(writer int) error { return each(users[writer*eachWriter:][:eachWriter], inst.insertShared) })
	}
	return errors.Join(
		w.timeWrite(opInsert, inARow, w.newUsers(1e7, inARow), insertInARow),
		w.timeWrite(opInsertShared, concurrent, w.newUsers(2e7, concurrent), insertConcurrently),
	)
}
