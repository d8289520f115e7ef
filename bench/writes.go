package main

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
)

// timeWrite times a write operation, and then checks what each instance has stored.
// The ith call writes the users that next(i) returns.
func (w *userWorkload) timeWrite(op operation, units int, next func(i int) []*User, write func(*instance, []*User) error) error {
	err := w.time(op, units, func(inst *instance) trial {
		if w.changed[inst] == nil {
			w.changed[inst] = map[int64]*User{}
		}
		var batch []*User
		prepare := func(i int) {
			batch = next(i)
			for _, u := range batch {
				w.changed[inst][u.ID] = u
			}
		}
		return trial{prepare: prepare, run: func(int) error { return write(inst, batch) }}
	})
	if err != nil {
		return err
	}
	for inst, changed := range w.changed {
		if err := w.checkWrites(inst, changed); err != nil {
			return fmt.Errorf("after %s: %s: %w", op.name, inst.name, err)
		}
	}
	return nil
}

// checkWrites reopens an instance, and reads every user that was written. It checks
// the indexes only for the first and the last of them, since some peers' are slow.
func (w *userWorkload) checkWrites(inst *instance, changed map[int64]*User) error {
	if err := inst.closeDatabase(); err != nil {
		return err
	}
	if err := inst.openDatabase(); err != nil {
		return err
	}
	asWritten := func(u *User, key int64) bool { return u != nil && sameUser(u, changed[key]) }
	keys := slices.Sorted(maps.Keys(changed))
	for chunk := range slices.Chunk(keys, bulkKeys) {
		found, err := inst.users.getMany(chunk)
		if err != nil {
			return err
		}
		if !slices.EqualFunc(found, chunk, asWritten) {
			return fmt.Errorf("the users from %d on are not as written", chunk[0])
		}
	}
	first := changed[keys[0]]
	last := changed[keys[len(keys)-1]]
	return errors.Join(w.checkIndexes(inst, changed, first), w.checkIndexes(inst, changed, last))
}

// checkIndexes looks u up by e-mail address and by city.
func (w *userWorkload) checkIndexes(inst *instance, changed map[int64]*User, u *User) error {
	var want uint64
	for _, other := range w.users {
		if changed[other.ID] == nil && other.City == u.City {
			want += other.digest()
		}
	}
	for _, other := range changed {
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
	return w.timeWrite(opUpdate, n, func(i int) (batch []*User) {
		g := newGenerator(uint64(100+i), len(w.users))
		for j := range n {
			u := *w.users[order[(i*n+j)%len(order)]]
			u.City = g.city()
			batch = append(batch, &u)
		}
		return batch
	}, (*instance).update)
}

// newUsers returns a source of n new users a call, with keys from first on.
func (w *userWorkload) newUsers(first int64, n int) func(i int) []*User {
	return func(i int) []*User {
		g := newGenerator(uint64(first)+uint64(i), len(w.users))
		return generate(n, func(j int64) *User { return g.user(first+int64(i*n)+j, len(w.addresses)) })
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
