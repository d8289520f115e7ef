package mappersuite_test

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/lazy"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

// withoutSnapshots hides a store's optional methods, so that View is optimistic.
type withoutSnapshots struct{ stores.Store }

// eachSnapshotDB runs test in each kind of store that has snapshots.
func eachSnapshotDB(t *testing.T, test func(t *testing.T, db *mapper.DB)) {
	t.Helper()
	teststores.Each(t, func(t *testing.T, place *teststores.Place) {
		store := place.Open(t)
		db := newDB(t, store)
		snapshot, err := stores.OpenSnapshot(t.Context(), store)
		if errors.Is(err, stores.ErrNoSnapshots) {
			t.Skip(err)
		}
		ok(t, err)
		ok(t, snapshot.Close())
		test(t, db)
	})
}

func TestAViewRunsOnceAndHoldsUpNoWriter(t *testing.T) {
	eachSnapshotDB(t, func(t *testing.T, db *mapper.DB) {
		bank := txOpen(t, db, 50, 50)
		runs := 0
		ok(t, db.View(t.Context(), func(ctx context.Context) error {
			runs++
			for range 42 {
				ok(t, bank.add(t.Context(), 1, 1))
				bank.holds(ctx, t, 50, 50)
			}
			ok(t, bank.Delete(t.Context(), 2))
			return db.View(ctx, func(ctx context.Context) error { return errorOf(bank.Get(ctx, 2)) })
		}))
		qEqual(t, runs, 1)
		bank.holds(t.Context(), t, 92)
	})
}

func TestALoopInAViewHasTheRecordsThatMoveMeanwhile(t *testing.T) {
	eachSnapshotDB(t, func(t *testing.T, db *mapper.DB) {
		const n = 600
		items := qItems(t, db, n)
		seen := 0
		ok(t, db.View(t.Context(), func(ctx context.Context) error {
			for _, err := range items.Where(mapper.Ge("Rank", 0)).OrderBy("Rank").All(ctx) {
				ok(t, err)
				seen++
				if seen == 300 {
					ok(t, items.Put(t.Context(), &qItem{ID: n - 1, Rank: 0}, &qItem{ID: 2, Rank: 5}))
				}
			}
			return nil
		}))
		qEqual(t, seen, n)
	})
}

func TestAViewKeepsTheSchemaOfItsSnapshot(t *testing.T) {
	eachSnapshotDB(t, func(t *testing.T, db *mapper.DB) {
		items := register[qItem, int](t, db)
		ok(t, items.Put(t.Context(), &qItem{ID: 1, Rank: 7}))
		ok(t, db.View(t.Context(), func(ctx context.Context) error {
			indexed := register[qItem, int](t, db, mapper.Tag("Rank", "index"))
			found, err := items.Where(mapper.Eq("Rank", 7)).List(ctx)
			ok(t, err)
			qEqual(t, qIDs(found), []int{1})
			fails(t, errorOf(indexed.Get(ctx, 1)), mapper.ErrSchema, "items", "since the View began")
			fails(t, errorOf(txOpen(t, db, 5).Get(ctx, 1)), mapper.ErrNotFound)
			return nil
		}))
	})
}

func TestAMigrationIsRefusedInAView(t *testing.T) {
	_, db := qMock(t)
	steps := []migrate.Step{{Name: "nothing", Run: func(context.Context, *migrate.Migration) error { return nil }}}
	fails(t, db.View(t.Context(), func(ctx context.Context) error { return migrate.Run(ctx, db, steps) }), mapper.ErrInvalid, "transaction")
}

type snapshotCard struct {
	_         struct{}            `kv:"entity=cards"`
	ID        int                 `kv:"key"`
	AccountID int                 `kv:"ref=accounts"`
	Account   lazy.One[txAccount] `kv:"join=AccountID"`
}

func TestALazyFieldLoadsFromTheSnapshot(t *testing.T) {
	eachSnapshotDB(t, func(t *testing.T, db *mapper.DB) {
		bank := txOpen(t, db, 10, 20)
		cards := register[snapshotCard, int](t, db)
		ok(t, cards.Put(t.Context(), &snapshotCard{ID: 1, AccountID: 1}, &snapshotCard{ID: 2, AccountID: 2}))
		balance := func(ctx context.Context, card *snapshotCard) int {
			account, err := card.Account.Get(ctx)
			ok(t, err)
			return account.Balance
		}
		var all []*snapshotCard
		ok(t, db.View(t.Context(), func(ctx context.Context) (err error) {
			all, err = cards.Where().List(ctx)
			ok(t, errors.Join(err, bank.add(t.Context(), 1, 1), bank.add(t.Context(), 2, 1)))
			qEqual(t, balance(ctx, all[0]), 10)
			return nil
		}))
		qEqual(t, balance(t.Context(), all[1]), 21) // not what was fetched for its sibling
	})
}

func TestAViewDoesNotKeepWhatItHasRead(t *testing.T) {
	const n, size = 2000, 16 << 10
	_, db := qMock(t)
	items := register[qItem, int](t, db)
	qImport(t, items, n, func(i int) *qItem { return &qItem{ID: i + 1, Body: strings.Repeat("x", size)} })
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heap()
	ok(t, db.View(t.Context(), func(ctx context.Context) error {
		for _, err := range items.Where(mapper.In("ID", qRange(1, n)...)).All(ctx) {
			ok(t, err)
		}
		if grown := heap() - before; grown > n*size/2 {
			t.Errorf("the heap grew by %d bytes", grown)
		}
		return nil
	}))
}

type snapshotTicket struct {
	_     struct{}  `kv:"entity=tickets"`
	ID    int       `kv:"key"`
	Until time.Time `kv:"expires"`
}

// slowReads takes a second to answer a scan or a count.
type slowReads struct{ stores.Store }

func (s slowReads) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	defer time.Sleep(time.Second)
	return s.Store.Scan(ctx, ranges, visit)
}

func (s slowReads) Count(ctx context.Context, r stores.Range) (int, error) {
	defer time.Sleep(time.Second)
	return s.Store.Count(ctx, r)
}

func TestAViewCountsRecordsThatKeepExpiring(t *testing.T) {
	qBubble(t, func(t *testing.T, store *mock.Store, db *mapper.DB) {
		const n = 500
		optimistic := newDB(t, countsAtOnce{Store: slowReads{store}})
		sameTickets := register[snapshotTicket, int](t, optimistic)
		tickets := register[snapshotTicket, int](t, db)
		start := time.Now()
		qImport(t, tickets, n, func(i int) *snapshotTicket {
			return &snapshotTicket{ID: i + 1, Until: start.Add(time.Duration(i+1) * time.Second)}
		})
		ok(t, db.View(t.Context(), func(ctx context.Context) error {
			time.Sleep(100 * time.Second)
			count, err := tickets.Where().Count(ctx)
			qEqual(t, count, n)
			return err
		}))
		ok(t, optimistic.View(t.Context(), func(ctx context.Context) error {
			count, err := sameTickets.Where().Count(ctx)
			qEqual(t, count, n-100)
			return err
		}))
	})
}

func TestAViewOnRedisCountsMoreThanACommitCanCheck(t *testing.T) {
	teststores.Each(t, func(t *testing.T, place *teststores.Place) {
		if place.Kind != "redis" {
			t.Skip("only Redis has that limit")
		}
		const n = 260_000
		db := newDB(t, place.Open(t))
		tickets := register[snapshotTicket, int](t, db)
		until := time.Now().Add(time.Hour)
		qImport(t, tickets, n, func(i int) *snapshotTicket { return &snapshotTicket{ID: i + 1, Until: until} })
		ok(t, db.View(t.Context(), func(ctx context.Context) error {
			count, err := tickets.Where().Count(ctx)
			qEqual(t, count, n)
			return err
		}))
	})
}

// countsAtOnce has no snapshots but counts at one moment, as Redis does, or else refuses to.
type countsAtOnce struct {
	stores.Store
	refuses bool
}

func (s countsAtOnce) Capabilities() stores.Capabilities {
	capabilities := s.Store.Capabilities()
	capabilities.CountsAtOnce = true
	return capabilities
}

func (s countsAtOnce) Count(ctx context.Context, r stores.Range) (int, error) {
	if r.AtOnce && s.refuses {
		return 0, stores.ErrNoSnapshots
	}
	return s.Store.Count(ctx, r)
}

func TestAnOptimisticViewChecksACountThatMayNotBeOfOneMoment(t *testing.T) {
	for _, store := range []stores.Store{withoutSnapshots{mock.NewStore()}, countsAtOnce{Store: mock.NewStore(), refuses: true}} {
		db := newDB(t, store)
		bank := txOpen(t, db, 1)
		var counts []int
		ok(t, db.View(t.Context(), func(ctx context.Context) error {
			count, err := bank.Where().Count(ctx)
			counts = append(counts, count)
			if len(counts) == 1 {
				ok(t, bank.Put(t.Context(), &txAccount{ID: 2}))
			}
			return err
		}))
		qEqual(t, counts, []int{1, 2})
	}
}

func TestAnOptimisticViewChecksACountThatOtherReadsFollow(t *testing.T) {
	db := newDB(t, countsAtOnce{Store: mock.NewStore()})
	bank := txOpen(t, db, 1)
	var counts []int
	ok(t, db.View(t.Context(), func(ctx context.Context) error {
		count, err := bank.Where().Count(ctx)
		counts = append(counts, count)
		if len(counts) == 1 {
			ok(t, bank.Put(t.Context(), &txAccount{ID: 2}))
		}
		return errors.Join(err, errorOf(bank.Get(ctx, 2)))
	}))
	qEqual(t, counts, []int{1, 2})
}

// beforeGet calls a function before each get of a space.
type beforeGet struct {
	stores.Store
	space string
	call  func()
}

func (s *beforeGet) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	if call := s.call; call != nil && len(keys) > 0 && keys[0].Space == s.space {
		s.call = nil
		call()
	}
	return s.Store.Get(ctx, keys, visit)
}

func TestAUniqueLookupFollowsAValueThatMoves(t *testing.T) {
	teststores.Each(t, func(t *testing.T, place *teststores.Place) {
		store := &beforeGet{Store: place.Open(t), space: "items"}
		db := newDB(t, store)
		items := register[qItem, int](t, db, mapper.Tag("Rank", "unique"))
		ok(t, items.Put(t.Context(), &qItem{ID: 1, Rank: 7}))
		finds := func(move func(context.Context) error, ids ...int) {
			t.Helper()
			store.call = func() { ok(t, db.Update(t.Context(), move)) }
			found, err := items.Where(mapper.Eq("Rank", 7)).List(t.Context())
			ok(t, err)
			qEqual(t, qIDs(found), ids)
		}
		finds(func(ctx context.Context) error {
			return errors.Join(items.Put(ctx, &qItem{ID: 1, Rank: 8}), items.Put(ctx, &qItem{ID: 2, Rank: 7}))
		}, 2)
		finds(func(ctx context.Context) error {
			return errors.Join(items.Delete(ctx, 2), items.Put(ctx, &qItem{ID: 3, Rank: 7}))
		}, 3)
		finds(func(ctx context.Context) error { return items.Delete(ctx, 3) })
	})
}
