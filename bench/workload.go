package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"time"
)

const (
	batchSize = 1000
	bulkKeys  = 100
	rangeRows = 20
	writers   = 64
)

// picker chooses records at random, the same for every entrant.
type picker []int32

func newPicker(records int) picker {
	r := rand.New(rand.NewPCG(7, 7))
	p := make(picker, 1<<21)
	for i := range p {
		p[i] = int32(r.IntN(records))
	}
	return p
}

func (p picker) at(i int) int { return int(p[i%len(p)]) }

// keyed is records with their keys and digests laid out in the order in which
// they are picked, so that the harness misses no caches inside a timed loop.
type keyed[K any] struct {
	picker
	keys    []K
	digests []uint64
}

func newKeyed[T, K any, P record[T, K]](records []*T) keyed[K] {
	k := keyed[K]{picker: newPicker(len(records))}
	k.keys = make([]K, len(k.picker))
	k.digests = make([]uint64, len(k.picker))
	for i, at := range k.picker {
		k.keys[i], k.digests[i] = P(records[at]).key(), P(records[at]).digest()
	}
	return k
}

// bulk returns where the ith list of keys starts, its keys and their digest.
func (k keyed[K]) bulk(i int) (start int, keys []K, digest uint64) {
	start = i * bulkKeys % (len(k.keys) - bulkKeys)
	for _, d := range k.digests[start : start+bulkKeys] {
		digest = digest*31 + d
	}
	return start, k.keys[start : start+bulkKeys], digest
}

// timeGets compares every record once, which also fills each entrant's caches,
// and then times gets by key.
func timeGets[T, K any, P record[T, K]](a *arena, records []*T, k keyed[K], pick func(*database) table[T, K], same func(a, b *T) bool) error {
	for _, e := range a.entrants {
		for _, want := range records {
			if got, err := pick(e.database).get(P(want).key()); err != nil || !same(got, want) {
				return errors.Join(fmt.Errorf("%s: record %v does not come back equal", e.name, P(want).key()), err)
			}
		}
	}
	return errors.Join(
		a.read(opGet, func(e *entrant, i int) error { return getChecked[T, K, P](k, pick(e.database), i) }),
		a.read(opGetMany, func(e *entrant, i int) error { return getManyChecked[T, K, P](k, pick(e.database), i) }),
	)
}

func getChecked[T, K any, P record[T, K]](k keyed[K], t table[T, K], i int) error {
	i %= len(k.keys)
	got, err := t.get(k.keys[i])
	if err != nil {
		return err
	}
	return expect(P(got).digest(), k.digests[i], nil)
}

func getManyChecked[T, K any, P record[T, K]](k keyed[K], t table[T, K], i int) error {
	_, keys, want := k.bulk(i)
	got, err := t.getMany(keys)
	if err != nil {
		return err
	}
	return expect(inOrder[T, P](got), want, nil)
}

// runShape is the workload for records that have only a key.
func runShape[T any, P record[T, string]](r *run, title string, records []*T, batch int, pick func(*database) table[T, string]) (err error) {
	a, err := r.newArena(title, contenders)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, a.close()) }()
	if err := load(a, opLoad, records, batch, pick); err != nil {
		return err
	}
	if err := a.measureSizes(); err != nil {
		return err
	}
	return timeGets[T, string, P](a, records, newKeyed[T, string, P](records), pick, func(a, b *T) bool { return reflect.DeepEqual(a, b) })
}

// userWorkload is the users and addresses, and the right answers about them.
type userWorkload struct {
	*arena
	keyed[int64]
	users     []*User
	addresses []*Address
	// changed is the users that each entrant has written since its load.
	changed map[*entrant]map[int64]*User
}

func usersOf(d *database) table[User, int64]        { return d.users }
func addressesOf(d *database) table[Address, int64] { return d.addresses }

func sameUser(a, b *User) bool {
	return a.ID == b.ID && a.Email == b.Email && a.Name == b.Name && a.City == b.City && a.Age == b.Age && a.Created.Equal(b.Created) &&
		slices.Equal(a.Tags, b.Tags) && a.Bio == b.Bio && slices.Equal(a.AddressKeys, b.AddressKeys)
}

func newUserWorkload(a *arena, n int) *userWorkload {
	g := newGenerator(1, n)
	w := &userWorkload{arena: a, addresses: generate(3*n, g.address), changed: map[*entrant]map[int64]*User{}}
	w.users = generate(n, func(id int64) *User { return g.user(id, 3*n) })
	w.keyed = newKeyed[User, int64](w.users)
	return w
}

func runUsers(r *run, title string, n int) (err error) {
	a, err := r.newArena(title, contenders)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, a.close()) }()
	a.section.users = n
	a.section.judged = n == targetUsers
	w := newUserWorkload(a, n)
	return each([]func() error{
		func() error { return load(a, opLoad, w.users, batchSize, usersOf) },
		a.measureSizes,
		func() error { return load(a, opLoadAddresses, w.addresses, batchSize, addressesOf) },
		func() error { return timeGets(a, w.users, w.keyed, usersOf, sameUser) },
		w.timeUnique, w.timeCity, w.timeRange, func() error { return w.timeJoin(opJoin) }, w.timeScan, w.timeUpdates, w.timeInserts,
	}, func(step func() error) error { return step() })
}

func (w *userWorkload) timeUnique() error {
	const distinct = 1 << 18
	emails := make([]string, distinct)
	for i := range emails {
		emails[i] = string([]byte(w.users[w.at(i)].Email)) // a copy, beside the last
	}
	return w.read(opUnique, func(e *entrant, i int) error {
		u, err := e.byEmail(emails[i%distinct])
		if err != nil {
			return err
		}
		return expect(u.digest(), w.digests[i%distinct], nil)
	})
}

// group is the users that share a value.
type group[V any] struct {
	value  V
	count  int
	digest uint64
}

func groupBy[V comparable](users []*User, value func(*User) V) (groups []group[V]) {
	places := map[V]int{}
	for _, u := range users {
		place, ok := places[value(u)]
		if !ok {
			place, places[value(u)], groups = len(groups), len(groups), append(groups, group[V]{value: value(u)})
		}
		groups[place].count++
		groups[place].digest += u.digest()
	}
	return groups
}

func (w *userWorkload) timeCity() error {
	cities := groupBy(w.users, func(u *User) string { return u.City })
	return errors.Join(
		w.read(opEqual, func(e *entrant, i int) error {
			city := cities[i%len(cities)]
			found, err := e.byCity(city.value)
			return expect(sum(found), city.digest, err)
		}),
		w.read(opCount, func(e *entrant, i int) error {
			city := cities[i%len(cities)]
			n, err := e.countCity(city.value)
			return expect(uint64(n), uint64(city.count), err)
		}),
	)
}

func (w *userWorkload) timeScan() error {
	byAge := groupBy(w.users, func(u *User) int { return u.Age })
	return w.read(opScan, func(e *entrant, i int) error {
		age := byAge[i%len(byAge)]
		found, err := e.aged(age.value)
		return expect(sum(found), age.digest, err)
	})
}

func (w *userWorkload) timeRange() error {
	sorted := slices.SortedFunc(slices.Values(w.users), func(a, b *User) int { return a.Created.Compare(b.Created) })
	ranges := make([]group[time.Time], 1<<15)
	for i := range ranges {
		rows := sorted[w.at(i)%(len(sorted)-rangeRows):][:rangeRows]
		ranges[i] = group[time.Time]{value: rows[0].Created, digest: inOrder(rows)}
	}
	return w.read(opRange, func(e *entrant, i int) error {
		r := ranges[i%len(ranges)]
		found, err := e.since(r.value, rangeRows)
		return expect(inOrder(found), r.digest, err)
	})
}

func (w *userWorkload) timeJoin(op operation) error {
	wants := make([]uint64, 4096)
	for i := range wants {
		start, _, _ := w.bulk(i)
		for j := range bulkKeys {
			u := w.users[w.at(start+j)]
			var addresses []*Address
			for _, key := range u.AddressKeys {
				addresses = append(addresses, w.addresses[key-1])
			}
			wants[i] = wants[i]*37 + u.digest() + inOrder(addresses)
		}
	}
	return w.read(op, func(e *entrant, i int) error {
		_, keys, _ := w.bulk(i % len(wants))
		var got uint64
		err := e.join(keys, func(u *User, addresses []*Address) { got = got*37 + u.digest() + inOrder(addresses) })
		return expect(got, wants[i%len(wants)], err)
	})
}

// together runs work on as many goroutines at once as there are writers.
func together(work func(goroutine int) error) error {
	var wg sync.WaitGroup
	failures := make([]error, writers)
	for i := range writers {
		wg.Go(func() { failures[i] = work(i) })
	}
	wg.Wait()
	return errors.Join(failures...)
}
