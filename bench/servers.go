package main

import (
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"gorm.io/driver/postgres"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/mapper"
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

var (
	// The raw client fetches bytes and decodes nothing, so it is the limit.
	opRawGet     = operation{name: opGet.name, targets: []target{{onServer, 1 / 1.2, []string{rawClient}}}}
	opRawGetMany = operation{name: opGetMany.name, targets: opRawGet.targets}
	opServerJoin = operation{name: opJoin.name, targets: []target{{onServer, 2, []string{serverPeer}}}}
	opReaders    = operation{name: "gets by 64 readers", targets: opServerJoin.targets}
	opZipf       = operation{name: "Zipf gets, a warm cache with room for all", targets: []target{{withCache, 10, []string{onServer}}}}
	opZipfTight  = operation{name: "Zipf gets, room for a quarter", targets: []target{{withCache, 0, []string{onServer}}}}
)

// serverKind is an engine with its peer and its raw client.
type serverKind struct {
	engine *servertest.Engine
	peer   func(url string) (*database, error)
	raw    func(url string) (rawStore, error)
}

var serverWorkloads = []workload{
	{"PostgreSQL, with GORM as the peer", serverKind{servertest.Postgres, openGormPostgres, openRawPostgres}.run},
	{"Redis, with hashes on rueidis as the peer", serverKind{servertest.Redis, openHashes, openRawRedis}.run},
}

func openGormPostgres(url string) (*database, error) {
	d, err := openGorm(postgres.Open(url), new(sync.Mutex))
	if err == nil {
		pool := d.Closer.(connectionPool)
		pool.SetMaxOpenConns(writers)
		pool.SetMaxIdleConns(writers)
	}
	return d, err
}

type connectionPool interface {
	SetMaxOpenConns(int)
	SetMaxIdleConns(int)
}

func (k serverKind) run(r *run, title string) (err error) {
	server, err := servertest.Start(k.engine)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	url := server.URL()
	a, err := r.newArena(title, []contender{
		{name: onServer, open: func(string) (*database, error) { return openKvmapURL(url) }},
		{name: serverPeer, open: func(string) (*database, error) { return k.peer(server.BaseURL()) }},
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, a.close()) }()
	a.section.judged = true
	w := newUserWorkload(a, serverUsers/r.shrink)
	return each([]func() error{
		func() error { return load(a, operation{name: opLoad.name}, w.users, batchSize, usersOf) },
		func() error {
			return load(a, operation{name: opLoadAddresses.name}, w.addresses, batchSize, addressesOf)
		},
		func() error { return w.timeJoin(opServerJoin) },
		w.timeReaders,
		func() error { return w.timeBesideRaw(k, server.BaseURL()) },
		func() error { return w.timeZipf(opZipf, url, 2*cachedUser) },
		func() error { return w.timeZipf(opZipfTight, url, cachedUser/4) },
	}, func(step func() error) error { return step() })
}

func (w *userWorkload) getOne(e *entrant, i int) error {
	return getChecked[User, int64](w.keyed, e.users, i)
}

func (w *userWorkload) timeReaders() error {
	const eachReader = 50
	return w.time(opReaders, writers*eachReader, func(e *entrant) trial {
		return trial{run: func(i int) error {
			return together(func(reader int) (err error) {
				for j := 0; j < eachReader && err == nil; j++ {
					err = w.getOne(e, (i*writers+reader)*eachReader+j)
				}
				return err
			})
		}}
	})
}

// joinedBy runs work with one more entrant, which loads nothing.
func (a *arena) joinedBy(extra *entrant, work func() error) error {
	defer func(entrants []*entrant) { a.entrants = entrants }(a.entrants)
	a.entrants = append(slices.Clip(a.entrants), extra)
	if !slices.Contains(a.section.columns, extra.name) {
		a.section.columns = append(a.section.columns, extra.name)
	}
	return work()
}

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
	return w.joinedBy(&entrant{contender: contender{name: rawClient}}, func() error {
		return errors.Join(
			w.read(opRawGet, func(e *entrant, i int) error {
				if e.name == rawClient {
					return fetch(w.keys[i%len(w.keys):][:1])
				}
				return w.getOne(e, i)
			}),
			w.read(opRawGetMany, func(e *entrant, i int) error {
				if _, keys, _ := w.bulk(i); e.name == rawClient {
					return fetch(keys)
				}
				return getManyChecked[User, int64](w.keyed, e.users, i)
			}),
		)
	})
}

// cachedUser is about how many bytes of a cache a user takes.
const cachedUser = 512

// timeZipf gives the cache some bytes for each user.
func (w *userWorkload) timeZipf(op operation, url string, bytes int64) error {
	cached, err := openKvmapURL(url, mapper.Cache(int64(len(w.users))*bytes, time.Minute))
	if err != nil {
		return err
	}
	defer cached.Close()
	zipf := rand.NewZipf(rand.New(rand.NewPCG(9, 9)), 1.2, 1, uint64(len(w.users)-1))
	picks := make([]*User, 1<<18)
	for i := range picks {
		picks[i] = w.users[zipf.Uint64()]
	}
	get := func(e *entrant, i int) error {
		want := picks[i%len(picks)]
		got, err := e.users.get(want.ID)
		if err != nil {
			return err
		}
		return expect(got.digest(), want.digest(), nil)
	}
	warm := &entrant{contender: contender{name: withCache}, database: cached}
	for i := 0; err == nil && i < 5*len(w.users); i++ {
		err = get(warm, len(picks)-1-i%len(picks))
	}
	return errors.Join(err, w.joinedBy(warm, func() error { return w.read(op, get) }))
}
