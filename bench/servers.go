package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"gorm.io/driver/postgres"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/mapper"
	_ "github.com/kvmap/kvmap/stores/mongodb"
	_ "github.com/kvmap/kvmap/stores/postgres"
	_ "github.com/kvmap/kvmap/stores/redis"
)

// The contenders on a server.
const (
	onServer   = "kvmap"
	withCache  = "kvmap/cached"
	rawClient  = "raw client"
	serverPeer = "peer"
)

const serverUsers = 20_000

// serverKind is an engine with its peer and its raw client.
type serverKind struct {
	start func() (server, error)
	peer  func(url string) (*database, error)
	raw   func(url string) (rawStore, error)
}

// server is a running server or cluster.
type server interface {
	// URL has a new namespace for kvmap, and BaseURL is for the engine's own client.
	URL() string
	BaseURL() string
	Close() error
}

func single(engine *servertest.Engine) func() (server, error) {
	return func() (server, error) { return servertest.Start(engine) }
}

// mongoWith starts a cluster of some shards, or with 0 a replica set.
func mongoWith(shards int) func() (server, error) {
	return func() (server, error) { return servertest.StartMongo(servertest.MongoConfig{Shards: shards}) }
}

var serverWorkloads = []workload{
	{"PostgreSQL, with GORM as the peer", serverKind{single(servertest.Postgres), openGormPostgres, openRawPostgres}.run},
	{"Redis, with hashes on rueidis as the peer", serverKind{single(servertest.Redis), openHashes, openRawRedis}.run},
}

var mongoWorkloads = []workload{
	{"MongoDB replica set, with the driver's structs as the peer", serverKind{mongoWith(0), openDocuments, openRawMongo}.run},
	{"MongoDB on two shards, with the driver's structs as the peer", serverKind{mongoWith(2), openDocuments, openRawMongo}.run},
}

func openGormPostgres(url string) (*database, error) {
	d, err := openGorm(postgres.Open(url), new(sync.Mutex))
	if err != nil {
		return nil, err
	}
	pool := d.Closer.(connectionPool)
	pool.SetMaxOpenConns(writers)
	pool.SetMaxIdleConns(writers)
	return d, nil
}

type connectionPool interface {
	SetMaxOpenConns(int)
	SetMaxIdleConns(int)
}

func (k serverKind) run(r *run, title string) (err error) {
	server, err := k.start()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	url := server.URL()
	c, err := r.newComparison(title, []contender{
		{name: onServer, open: func(string) (*database, error) { return openKvmapURL(url) }},
		{name: serverPeer, open: func(string) (*database, error) { return k.peer(server.BaseURL()) }},
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.close()) }()
	c.section.fullTargets = true
	w := newUserWorkload(c, serverUsers/r.shrink)
	return inSequence(
		c.openAll,
		func() error { return loadInTurns(c, opServerLoad, w.users, usersOf) },
		func() error { return loadInTurns(c, opServerLoadAddresses, w.addresses, addressesOf) },
		func() error { return w.timeJoin(opServerJoin) },
		w.timeReaders,
		func() error { return w.timeBesideRaw(k, server.BaseURL()) },
		func() error { return w.timeZipf(opZipf, url, 2*cachedUser) },
		func() error { return w.timeZipf(opZipfTight, url, cachedUser/4) },
	)
}

// loadInTurns gives each contender a batch in turn, since closing a client would not end a server's work.
// The first record is not timed: kvmap creates its tables for it, as a peer did when it was opened.
func loadInTurns[T any](c *comparison, op operation, records []*T, pick func(*database) table[T, int64]) error {
	if err := c.eachLoaded(func(inst *instance) error { return pick(inst.database).insert(records[:1]) }); err != nil {
		return err
	}
	return c.addLoad(op, func(instances []*instance, cells map[string]cell) error {
		costs := make([]cost, len(instances))
		for batch := range slices.Chunk(records[1:], batchSize) {
			for i, inst := range instances {
				if err := costs[i].add(func() error { return pick(inst.database).insert(batch) }); err != nil {
					return fmt.Errorf("%s: %w", inst.name, err)
				}
				costs[i].calls += len(batch)
				cells[inst.name] = costs[i].cell(1)
			}
		}
		return nil
	})
}

func (w *userWorkload) timeReaders() error {
	const eachReader = 50
	return w.timeSlices(opReaders, writers*eachReader, func(inst *instance, i int) error {
		return together(func(reader int) error {
			for j := range eachReader {
				if err := w.getOne(inst, (i*writers+reader)*eachReader+j); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

// withInstance runs work with one more instance, which uses data that is already loaded.
func (c *comparison) withInstance(extra *instance, work func() error) error {
	before := c.instances
	defer func() { c.instances = before }()
	c.instances = append(slices.Clip(c.instances), extra)
	if !slices.Contains(c.section.columns, extra.name) {
		c.section.columns = append(c.section.columns, extra.name)
	}
	return work()
}

// timeBesideRaw compares gets, and on MongoDB an insert, with those of the engine's own client.
func (w *userWorkload) timeBesideRaw(k serverKind, url string) (err error) {
	raw, err := k.raw(url)
	if err != nil {
		return err
	}
	defer raw.close()
	sizes, err := loadRaw(raw, w.users)
	if err != nil {
		return err
	}
	fetch := func(keys []int64) error {
		want := 0
		for _, key := range keys {
			want += sizes[key-1]
		}
		got, err := raw.fetch(keys)
		return expect(uint64(got), uint64(want), err)
	}
	return w.withInstance(&instance{contender: contender{name: rawClient}}, func() error {
		return errors.Join(
			w.timeRead(opRawGet, func(inst *instance, i int) error {
				if inst.name == rawClient {
					return fetch(w.keys[i%len(w.keys):][:1])
				}
				return w.getOne(inst, i)
			}),
			w.timeRead(opRawGetMany, func(inst *instance, i int) error {
				_, keys, _ := w.bulk(i)
				if inst.name == rawClient {
					return fetch(keys)
				}
				return getManyChecked[User, int64](w.sample, inst.users, i)
			}),
			w.timeBesideTransaction(raw),
		)
	})
}

// timeBesideTransaction compares an insert with a bare transaction of the same documents, if the raw client has one.
func (w *userWorkload) timeBesideTransaction(raw rawStore) error {
	bare, ok := raw.(rawInserter)
	if !ok {
		return nil
	}
	written := map[*instance]*User{}
	err := w.timeSlices(opRawInsert, 1, func(inst *instance, i int) error {
		u := w.newUser(1e7 + int64(i))
		if inst.name == rawClient {
			return bare.insert(u)
		}
		written[inst] = u
		return inst.users.insert([]*User{u})
	})
	if err != nil {
		return err
	}
	for inst, last := range written {
		got, err := inst.users.get(last.ID)
		if err != nil {
			return err
		}
		if err := expect(got.digest(), last.digest(), nil); err != nil {
			return err
		}
	}
	return nil
}

// cachedUser is about how many bytes of a cache a user takes.
const cachedUser = 512

// timeZipf times gets of a skewed choice of keys, with a cache of cachePerUser bytes
// for each user.
func (w *userWorkload) timeZipf(op operation, url string, cachePerUser int64) error {
	if !w.chosen(op) {
		return nil
	}
	cached, err := openKvmapURL(url, mapper.Cache(int64(len(w.users))*cachePerUser, time.Minute))
	if err != nil {
		return err
	}
	defer cached.Close()
	zipf := rand.NewZipf(rand.New(rand.NewPCG(9, 9)), 1.2, 1, uint64(len(w.users)-1))
	picks := make([]*User, 1<<18)
	for i := range picks {
		picks[i] = w.users[zipf.Uint64()]
	}
	get := func(inst *instance, i int) error {
		want := picks[i%len(picks)]
		got, err := inst.users.get(want.ID)
		if err != nil {
			return err
		}
		return expect(got.digest(), want.digest(), nil)
	}
	warm := &instance{contender: contender{name: withCache}, database: cached}
	for i := range 5 * len(w.users) { // fills the cache, from the far end of picks
		if err := get(warm, len(picks)-1-i%len(picks)); err != nil {
			return err
		}
	}
	return w.withInstance(warm, func() error { return w.timeRead(op, get) })
}
