package dump_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/internal/cli/dump"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

type buyer struct {
	_       struct{} `kv:"entity=buyers"`
	ID      int      `kv:"key,auto"`
	Balance int
	Notes   string
}

type purchase struct {
	_     struct{} `kv:"entity=purchases"`
	ID    int      `kv:"key,auto"`
	Buyer int      `kv:"ref=buyers,ondelete=restrict"`
}

// market's first buyers have 100 each, and fill several pages and buffers of an export.
type market struct {
	store     stores.Store
	db        *mapper.DB
	buyers    *mapper.Collection[buyer, int]
	purchases *mapper.Collection[purchase, int]
}

const firstBuyers = 1500

func openMarket(t *testing.T, store stores.Store) market {
	db := must[*mapper.DB](t)(mapper.New(t.Context(), store))
	return market{
		store:     store,
		db:        db,
		buyers:    must[*mapper.Collection[buyer, int]](t)(mapper.Register[buyer, int](t.Context(), db)),
		purchases: must[*mapper.Collection[purchase, int]](t)(mapper.Register[purchase, int](t.Context(), db)),
	}
}

func newMarket(t *testing.T, store stores.Store) market {
	m := openMarket(t, store)
	buyers := make([]*buyer, firstBuyers)
	for i := range buyers {
		buyers[i] = &buyer{Balance: 100, Notes: strings.Repeat("x", 200)}
	}
	must[any](t)(nil, m.buyers.Put(t.Context(), buyers...))
	return m
}

// trade moves money from an early buyer to a late one, and adds a buyer with a purchase.
func (m market) trade(ctx context.Context, n int) error {
	return m.db.Update(ctx, func(ctx context.Context) error {
		pair, err := m.buyers.GetMany(ctx, []int{1 + n%100, firstBuyers - n%100})
		if err != nil {
			return err
		}
		pair[0].Balance--
		pair[1].Balance++
		added := &buyer{}
		if err := m.buyers.Put(ctx, pair[0], pair[1], added); err != nil {
			return err
		}
		return m.purchases.Insert(ctx, &purchase{Buyer: added.ID})
	})
}

func exportTo(t *testing.T, store stores.Store, w io.Writer) error {
	return dump.Export(t.Context(), w, must[untyped.Catalog](t)(untyped.Load(t.Context(), core.New(store))))
}

// slowPipe calls wait at each write.
type slowPipe struct {
	bytes.Buffer
	wait func()
}

func (p *slowPipe) Write(b []byte) (int, error) {
	p.wait()
	return p.Buffer.Write(b)
}

func wantWholeMarket(t *testing.T, export io.Reader) {
	t.Helper()
	store := mock.NewStore()
	must[dump.Result](t)(dump.Import(t.Context(), core.New(store), export, dump.Options{}))
	m := openMarket(t, store)
	buyers := must[[]*buyer](t)(m.buyers.Where().List(t.Context()))
	total := 0
	for _, b := range buyers {
		total += b.Balance
	}
	purchases := must[int](t)(m.purchases.Where().Count(t.Context()))
	if total != 100*firstBuyers || purchases != len(buyers)-firstBuyers {
		t.Errorf("got a total of %d, and %d purchases for %d buyers", total, purchases, len(buyers))
	}
}

func TestAnExportBesideWritersHasTheRightTotalAndImports(t *testing.T) {
	file := must[stores.Store](t)(stores.Open(t.Context(), "bolt:"+filepath.Join(t.TempDir(), "market.db"), stores.Options{}))
	defer func() { must[any](t)(nil, file.Close()) }()
	for _, store := range []stores.Store{mock.NewStore(), file} {
		m := newMarket(t, store)
		traded := make(chan error)
		writing, stop := context.WithCancel(t.Context())
		var writers sync.WaitGroup
		for range 2 {
			writers.Go(func() {
				for n := 0; writing.Err() == nil; n++ {
					select {
					case traded <- m.trade(t.Context(), n):
					case <-writing.Done():
					}
				}
			})
		}
		for range 3 {
			pipe := &slowPipe{wait: func() {
				if err := errors.Join(<-traded, <-traded, <-traded); err != nil {
					t.Error(err)
				}
			}}
			if err := exportTo(t, store, pipe); err != nil {
				t.Error(err)
			}
			wantWholeMarket(t, pipe)
		}
		stop()
		writers.Wait()
	}
}

// withoutSnapshots hides a store's optional methods.
type withoutSnapshots struct{ stores.Store }

// afterScan calls a function after each scan of records.
type afterScan struct {
	stores.Store
	call func()
}

func (s afterScan) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	defer s.call()
	return s.Store.Scan(ctx, ranges, visit)
}

func TestAnOvertakenExportWithoutASnapshotFails(t *testing.T) {
	m := newMarket(t, mock.NewStore())
	var quiet, overtaken bytes.Buffer
	must[any](t)(nil, exportTo(t, withoutSnapshots{m.store}, &quiet))
	wantWholeMarket(t, &quiet)

	busy := afterScan{Store: m.store, call: func() { must[any](t)(nil, m.trade(t.Context(), 0)) }}
	if err := exportTo(t, busy, &overtaken); !errors.Is(err, mapper.ErrConflict) {
		t.Fatalf("got %v, want ErrConflict", err)
	}
	if _, err := dump.Import(t.Context(), core.New(mock.NewStore()), &overtaken, dump.Options{}); err == nil {
		t.Error("what the failed export wrote was imported")
	}
}

func TestExpiryDoesNotOvertakeAnExport(t *testing.T) {
	type session struct {
		_     struct{}  `kv:"entity=sessions"`
		ID    int       `kv:"key"`
		Token int       `kv:"unique"`
		Until time.Time `kv:"expires"`
	}
	synctest.Test(t, func(t *testing.T) {
		store := mock.NewStore()
		db := must[*mapper.DB](t)(mapper.New(t.Context(), store))
		defer func() { must[any](t)(nil, db.Close()) }()
		sessions := must[*mapper.Collection[session, int]](t)(mapper.Register[session, int](t.Context(), db))
		for i := 1; i <= 60; i++ {
			must[any](t)(nil, sessions.Put(t.Context(), &session{ID: i, Token: i, Until: time.Now().Add(time.Duration(i) * time.Second)}))
		}
		must[any](t)(nil, exportTo(t, afterScan{Store: store, call: func() { time.Sleep(3 * time.Second) }}, io.Discard))
	})
}
