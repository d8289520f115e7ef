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

// picker chooses records at random, the same for every contender.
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

// sample has the keys and digests of records, in the order in which they are picked.
// A timed loop reads them in sequence, and so adds no CPU cache misses of its own.
type sample[K any] struct {
	picker
	keys    []K
	digests []uint64
}

func newSample[T, K any, P record[T, K]](records []*T) sample[K] {
	s := sample[K]{picker: newPicker(len(records))}
	s.keys = make([]K, len(s.picker))
	s.digests = make([]uint64, len(s.picker))
	for i, at := range s.picker {
		s.keys[i] = P(records[at]).key()
		s.digests[i] = P(records[at]).digest()
	}
	return s
}

// bulk returns where the ith list of keys starts, its keys and their digest.
func (s sample[K]) bulk(i int) (start int, keys []K, digest uint64) {
	start = i * bulkKeys % (len(s.keys) - bulkKeys)
	for _, d := range s.digests[start : start+bulkKeys] {
		digest = digest*31 + d
	}
	return start, s.keys[start : start+bulkKeys], digest
}

// readBack compares every record once, which also fills the caches of each instance.
func readBack[T, K any, P record[T, K]](c *comparison, records []*T, pick func(*database) table[T, K], same func(a, b *T) bool) error {
	return c.eachLoaded(func(inst *instance) error {
		for chunk := range slices.Chunk(records, bulkKeys) {
			keys := make([]K, len(chunk))
			for i, r := range chunk {
				keys[i] = P(r).key()
			}
			found, err := pick(inst.database).getMany(keys)
			if err != nil {
				return err
			}
			if slices.Contains(found, nil) || !slices.EqualFunc(found, chunk, same) {
				return fmt.Errorf("the records from %v on do not come back equal", keys[0])
			}
		}
		return nil
	})
}

func timeGets[T, K any, P record[T, K]](c *comparison, s sample[K], pick func(*database) table[T, K]) error {
	return errors.Join(
		c.timeRead(opGet, func(inst *instance, i int) error { return getChecked[T, K, P](s, pick(inst.database), i) }),
		c.timeRead(opGetMany, func(inst *instance, i int) error { return getManyChecked[T, K, P](s, pick(inst.database), i) }),
	)
}

func getChecked[T, K any, P record[T, K]](s sample[K], t table[T, K], i int) error {
	i %= len(s.keys)
	got, err := t.get(s.keys[i])
	if err != nil {
		return err
	}
	return expect(P(got).digest(), s.digests[i], nil)
}

func getManyChecked[T, K any, P record[T, K]](s sample[K], t table[T, K], i int) error {
	_, keys, want := s.bulk(i)
	got, err := t.getMany(keys)
	if err != nil {
		return err
	}
	return expect(orderedDigest[T, P](got), want, nil)
}

// runShape is the workload for records that have only a key.
func runShape[T any, P record[T, string]](
	r *run, title string, records []*T, batch int, pick func(*database) table[T, string],
) (err error) {
	c, err := r.newComparison(title, contenders)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.close()) }()
	same := func(a, b *T) bool { return reflect.DeepEqual(a, b) }
	return inSequence(
		func() error { return loader[T, string]{records: records, batch: batch, pick: pick}.load(c, opLoad) },
		c.measureSizes,
		c.openAll,
		func() error { return readBack[T, string, P](c, records, pick, same) },
		func() error { return timeGets[T, string, P](c, newSample[T, string, P](records), pick) },
	)
}

// userWorkload is the users and addresses, and the right answers about them.
type userWorkload struct {
	*comparison
	sample[int64]
	users     []*User
	addresses []*Address
	bios      []string // what updates write
}

func usersOf(d *database) table[User, int64]        { return d.users }
func addressesOf(d *database) table[Address, int64] { return d.addresses }

func sameUser(a, b *User) bool {
	return a.ID == b.ID && a.Email == b.Email && a.Name == b.Name && a.City == b.City && a.Age == b.Age &&
		a.Created.Equal(b.Created) && slices.Equal(a.Tags, b.Tags) && a.Bio == b.Bio &&
		slices.Equal(a.AddressKeys, b.AddressKeys)
}

func newUserWorkload(c *comparison, n int) *userWorkload {
	g := newGenerator(1, n)
	w := &userWorkload{comparison: c, addresses: generate(3*n, g.address)}
	w.users = generate(n, func(id int64) *User { return g.user(id, 3*n) })
	w.sample = newSample[User, int64](w.users)
	for range 1009 { // a prime, so that a list of requests that repeats writes other values
		w.bios = append(w.bios, g.text(len(w.users[0].Bio)))
	}
	return w
}

func (w *userWorkload) loadUsers(repeats int) error {
	return loader[User, int64]{records: w.users, batch: batchSize, pick: usersOf, repeats: repeats}.load(w.comparison, opLoad)
}

func (w *userWorkload) loadAddresses() error {
	if !w.chosen(opLoadAddresses, opJoin) {
		return nil
	}
	return loader[Address, int64]{records: w.addresses, batch: batchSize, pick: addressesOf}.load(w.comparison, opLoadAddresses)
}

func (w *userWorkload) getOne(inst *instance, i int) error {
	return getChecked[User, int64](w.sample, inst.users, i)
}

// runUsers is the main workload, on n users.
func runUsers(r *run, title string, n int) (err error) {
	c, err := r.newComparison(title, contenders)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.close()) }()
	c.section.fullTargets = n >= targetUsers/r.shrink
	c.section.charted = n == targetUsers
	c.skipScans = n > targetUsers/r.shrink
	repeats := 0
	if !c.section.fullTargets {
		repeats = 4 // one load of so few is over in milliseconds
	}
	w := newUserWorkload(c, n)
	return inSequence(
		func() error { return w.loadUsers(repeats) },
		c.measureSizes,
		w.loadAddresses,
		w.timeReads,
		w.dropAddresses,
		w.timeBesideWriter,
		w.timeYCSB,
		w.timeUpdates,
		w.timeInserts,
	)
}

// dropAddresses halves the heap, which is collected before each turn.
func (w *userWorkload) dropAddresses() error {
	w.addresses = nil
	return nil
}

// timeReads needs the users as they were loaded.
func (w *userWorkload) timeReads() error {
	if !w.chosen(opGet, opGetMany, opUnique, opEqual, opCount, opRange, opJoin, opScan) {
		return nil
	}
	return inSequence(
		w.openAll,
		func() error { return readBack(w.comparison, w.users, usersOf, sameUser) },
		func() error { return timeGets(w.comparison, w.sample, usersOf) },
		w.timeUnique,
		w.timeCity,
		w.timeRange,
		func() error { return w.timeJoin(opJoin) },
		w.timeScan,
	)
}

// inSequence runs steps until one fails.
func inSequence(steps ...func() error) error {
	return each(steps, func(step func() error) error { return step() })
}

func (w *userWorkload) timeUnique() error {
	const distinct = 1 << 18
	emails := make([]string, distinct)
	for i := range emails {
		emails[i] = string([]byte(w.users[w.at(i)].Email)) // copied, so that they lie in memory in the order of use
	}
	return w.timeRead(opUnique, func(inst *instance, i int) error {
		u, err := inst.byEmail(emails[i%distinct])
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

// groupBy returns the groups in the order of their first users.
func groupBy[V comparable](users []*User, valueOf func(*User) V) []group[V] {
	var groups []group[V]
	indexOf := map[V]int{}
	for _, u := range users {
		value := valueOf(u)
		i, ok := indexOf[value]
		if !ok {
			i = len(groups)
			indexOf[value] = i
			groups = append(groups, group[V]{value: value})
		}
		groups[i].count++
		groups[i].digest += u.digest()
	}
	return groups
}

func (w *userWorkload) timeCity() error {
	cities := groupBy(w.users, func(u *User) string { return u.City })
	return errors.Join(
		w.timeRead(opEqual, func(inst *instance, i int) error {
			city := cities[i%len(cities)]
			found, err := inst.byCity(city.value)
			return expect(unorderedDigest(found), city.digest, err)
		}),
		w.timeRead(opCount, func(inst *instance, i int) error {
			city := cities[i%len(cities)]
			n, err := inst.countCity(city.value)
			return expect(uint64(n), uint64(city.count), err)
		}),
	)
}

func (w *userWorkload) timeScan() error {
	byAge := groupBy(w.users, func(u *User) int { return u.Age })
	return w.timeRead(opScan, func(inst *instance, i int) error {
		age := byAge[i%len(byAge)]
		found, err := inst.byAge(age.value)
		return expect(unorderedDigest(found), age.digest, err)
	})
}

func (w *userWorkload) timeRange() error {
	sorted := slices.SortedFunc(slices.Values(w.users), func(a, b *User) int { return a.Created.Compare(b.Created) })
	ranges := make([]group[time.Time], 1<<15)
	for i := range ranges {
		rows := sorted[w.at(i)%(len(sorted)-rangeRows):][:rangeRows]
		ranges[i] = group[time.Time]{value: rows[0].Created, digest: orderedDigest(rows)}
	}
	return w.timeRead(opRange, func(inst *instance, i int) error {
		r := ranges[i%len(ranges)]
		found, err := inst.since(r.value, rangeRows)
		return expect(orderedDigest(found), r.digest, err)
	})
}

func (w *userWorkload) timeJoin(op operation) error {
	if !w.chosen(op) {
		return nil
	}
	err := w.eachLoaded(func(inst *instance) error { return touchPages[Address](inst.addresses, len(w.addresses)) })
	if err != nil {
		return err
	}
	wants := make([]uint64, 4096)
	for i := range wants {
		start, _, _ := w.bulk(i)
		for j := range bulkKeys {
			u := w.users[w.at(start+j)]
			var addresses []*Address
			for _, key := range u.AddressKeys {
				addresses = append(addresses, w.addresses[key-1])
			}
			wants[i] = wants[i]*37 + u.digest() + orderedDigest(addresses)
		}
	}
	return w.timeRead(op, func(inst *instance, i int) error {
		_, keys, _ := w.bulk(i % len(wants))
		var got uint64
		err := inst.join(keys, func(u *User, addresses []*Address) { got = got*37 + u.digest() + orderedDigest(addresses) })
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

// each calls do with each item, until it fails.
func each[T any](items []T, do func(T) error) error {
	for _, item := range items {
		if err := do(item); err != nil {
			return err
		}
	}
	return nil
}
