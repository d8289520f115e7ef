package differential

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

var (
	seed   = flag.Uint64("seed", 1, "the seed of the first round")
	rounds = flag.Int("rounds", 0, "the rounds on each store, each with the next seed (default: a few)")
	long   = flag.Bool("long", false, "run 500 rounds on each store")
)

func TestMain(m *testing.M) { teststores.Main(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func roundsOn(kind string) int {
	switch {
	case *rounds > 0:
		return *rounds
	case *long:
		return 500
	case kind == "mock":
		return 9
	case kind == "bolt":
		return 4
	}
	return 1
}

// sizeOf returns the number of orders in a round. The larger ones exceed a chunk of a scan,
// and the number of records from which a scan is divided among cores.
func sizeOf(seed uint64) int {
	if seed%20 == 4 {
		return 5000
	}
	return []int{600, 120, 12, 60, 200}[seed%5]
}

func TestQueriesAgreeWithSQLite(t *testing.T) {
	teststores.Each(t, func(t *testing.T, place *teststores.Place) {
		for i := range uint64(roundsOn(place.Kind)) {
			t.Run(fmt.Sprint("seed=", *seed+i), func(t *testing.T) { newRound(t, place.Another(t), *seed+i).run() })
		}
	})
}

// round is one set of indexes and records, and the queries on them.
type round struct {
	t      *testing.T
	g      *generator
	store  stores.Store
	db     *mapper.DB
	oracle oracle
	// encrypted says that teams and orders are tagged encrypt.
	encrypted bool

	teams     *table[team]
	customers *table[customer]
	orders    *table[order]
}

func newRound(t *testing.T, place *teststores.Place, seed uint64) *round {
	store := place.Open(t)
	db, err := mapper.New(t.Context(), store, mapper.EncryptionKeys(bytes.Repeat([]byte{7}, 32)))
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	size := sizeOf(seed)
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), orders: size, customers: 4 + size/8, teams: 8}
	r := &round{t: t, g: g, store: store, db: db, oracle: newOracle(t), encrypted: seed%3 == 2}
	r.teams = register(r, teamEntity, 2, commonCalls[team]())
	r.orders = register(r, orderEntity, 8, slices.Concat(commonCalls[order](), commonCalls[order](), selectCalls()))
	r.customers = register(r, customerEntity, 3, commonCalls[customer]())
	return r
}

// change draws writes to about one in every of each entity's keys.
func (r *round) change(every int) change {
	g := r.g
	changes := []change{
		r.teams.change(g.team, 1+2*g.teams/every, 1),
		r.customers.change(g.customer, 1+2*g.customers/every, 2),
		r.orders.change(g.order, min(1+2*g.orders/every, 8000/every), 6),
	}
	return change{
		onMapper: func(ctx context.Context) error {
			for _, c := range changes {
				if err := c.onMapper(ctx); err != nil {
					return err
				}
			}
			return nil
		},
		onOracle: func() {
			for _, c := range changes {
				c.onOracle()
			}
		},
	}
}

func (r *round) write(ctx context.Context, c change) {
	check(r.t, c.onMapper(ctx))
	c.onOracle()
}

func (r *round) ask(ctx context.Context, where string) {
	n := 30
	if r.g.orders > 1000 {
		n = 8
	}
	r.orders.ask(ctx, where, n)
	r.customers.ask(ctx, where, n/4)
}

var errUndo = errors.New("undo")

func (r *round) run() {
	ctx := r.t.Context()
	r.write(ctx, r.change(1))
	r.ask(ctx, "outside a transaction")
	r.view(ctx)
	if !r.hasSmallCommits() {
		r.update(ctx)
	}
	r.writeByQuery(ctx)
	r.ask(ctx, "after an Update, and writes by query")
}

// hasSmallCommits reports whether a commit holds only a few records with their index entries, as on etcd.
func (r *round) hasSmallCommits() bool {
	limit := r.store.Capabilities().MaxBatchOps
	return limit > 0 && limit < 1000
}

// batchSize is the number of records that one call writes.
func (r *round) batchSize() int {
	if r.hasSmallCommits() {
		return 1
	}
	return 100
}

func (r *round) hasSnapshots(ctx context.Context) bool {
	snapshot, err := stores.OpenSnapshot(ctx, r.store)
	if errors.Is(err, stores.ErrNoSnapshots) {
		return false
	}
	check(r.t, err)
	check(r.t, snapshot.Close())
	return true
}

// view asks in a View. Where that reads a snapshot, it must not see the writes made beside it.
func (r *round) view(outer context.Context) {
	beside := r.change(10)
	hasSnapshots := r.hasSnapshots(outer)
	check(r.t, r.db.View(outer, func(ctx context.Context) error {
		r.orders.ask(ctx, "in a View", 2)
		if hasSnapshots {
			check(r.t, beside.onMapper(outer))
		}
		r.ask(ctx, "in a View")
		return nil
	}))
	if hasSnapshots {
		beside.onOracle()
	}
}

// update asks in a transaction that writes, and then commits it or undoes it.
func (r *round) update(ctx context.Context) {
	r.oracle.exec("SAVEPOINT start")
	undo := r.g.oneIn(3)
	err := r.db.Update(ctx, func(ctx context.Context) error {
		r.oracle.exec("ROLLBACK TO start") // the function may run again
		for range 2 {
			r.write(ctx, r.change(20))
			r.ask(ctx, "in an Update, after its own writes")
		}
		r.writeByQuery(ctx)
		if undo {
			return errUndo
		}
		return nil
	})
	if errors.Is(err, errUndo) {
		r.oracle.exec("ROLLBACK")
		return
	}
	check(r.t, err)
	r.oracle.exec("COMMIT")
}
