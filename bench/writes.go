package main

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
)

// written times a write operation, and then checks what each entrant has stored.
func (w *userWorkload) written(op operation, units int, next func(i int) []*User, write func(*entrant, []*User) error) error {
	err := w.time(op, units, func(e *entrant) trial {
		if w.changed[e] == nil {
			w.changed[e] = map[int64]*User{}
		}
		var batch []*User
		return trial{run: func(int) error { return write(e, batch) }, prepare: func(i int) {
			batch = next(i)
			for _, u := range batch {
				w.changed[e][u.ID] = u
			}
		}}
	})
	for e, changed := range w.changed {
		if err == nil {
			err = w.checkWrites(e, changed)
		}
		if err != nil {
			return fmt.Errorf("after %s: %s: %w", op.name, e.name, err)
		}
	}
	return err
}

// checkWrites reopens an entrant, and reads every user that was written. It checks
// the indexes for the first and the last of them, since some peers' are slow.
func (w *userWorkload) checkWrites(e *entrant, changed map[int64]*User) error {
	err := e.Close()
	e.database = nil
	if err == nil {
		err = e.reopen()
	}
	keys := slices.Sorted(maps.Keys(changed))
	for chunk := range slices.Chunk(keys, bulkKeys) {
		if err != nil {
			return err
		}
		var found []*User
		found, err = e.users.getMany(chunk)
		if err == nil && !slices.EqualFunc(found, chunk, func(u *User, key int64) bool { return u != nil && sameUser(u, changed[key]) }) {
			err = fmt.Errorf("the users from %d on are not as written", chunk[0])
		}
	}
	return errors.Join(err, w.checkIndexes(e, changed, changed[keys[0]]), w.checkIndexes(e, changed, changed[keys[len(keys)-1]]))
}

func (w *userWorkload) checkIndexes(e *entrant, changed map[int64]*User, u *User) error {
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
	if got, err := e.byEmail(u.Email); err != nil || !sameUser(got, u) {
		return errors.Join(err, fmt.Errorf("user %d is not found by its e-mail address", u.ID))
	}
	neighbours, err := e.byCity(u.City)
	return expect(sum(neighbours), want, err)
}

func (w *userWorkload) timeUpdates() error {
	order := rand.New(rand.NewPCG(3, 3)).Perm(len(w.users))
	n := min(batchSize, len(order))
	return w.written(opUpdate, n, func(i int) (batch []*User) {
		g := newGenerator(uint64(100+i), len(w.users))
		for j := range n {
			u := *w.users[order[(i*n+j)%len(order)]]
			u.City = g.city()
			batch = append(batch, &u)
		}
		return batch
	}, (*entrant).update)
}

// newUsers returns a source of n new users a call, with keys from first on.
func (w *userWorkload) newUsers(first int64, n int) func(i int) []*User {
	return func(i int) []*User {
		g := newGenerator(uint64(first)+uint64(i), len(w.users))
		return generate(n, func(j int64) *User { return g.user(first+int64(i*n)+j, len(w.addresses)) })
	}
}

func (w *userWorkload) timeInserts() error {
	const inARow, eachWriter = 20, 8
	return errors.Join(
		w.written(opInsert, inARow, w.newUsers(1e7, inARow), func(e *entrant, users []*User) error {
			return each(users, func(u *User) error { return e.users.insert([]*User{u}) })
		}),
		w.written(opInsertShared, writers*eachWriter, w.newUsers(2e7, writers*eachWriter), func(e *entrant, users []*User) error {
			return together(func(writer int) error { return each(users[writer*eachWriter:][:eachWriter], e.insertShared) })
		}),
	)
}
