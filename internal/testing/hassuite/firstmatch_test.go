package hassuite_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

func TestMain(m *testing.M) { teststores.Main(m) }

// A buyer has the same purchases by an index, by the start of their keys, and by a list.
type buyer struct {
	_      struct{} `kv:"entity=buyers"`
	ID     int      `kv:"key"`
	Sales  []*sale  `kv:"backref=BuyerID"`
	Shared []*sale  `kv:"backref=PayerIDs"`
	Lines  []*line  `kv:"backref=ID.BuyerID"`
}

type sale struct {
	_        struct{} `kv:"entity=sales"`
	ID       int      `kv:"key"`
	BuyerID  int      `kv:"ref=buyers,index"`
	Buyer    *buyer   `kv:"join=BuyerID"`
	PayerIDs []int    `kv:"ref=buyers,index"`
	Place    int
}

type lineKey struct {
	BuyerID int `kv:"ref=buyers"`
	N       int
}

type line struct {
	_     struct{} `kv:"entity=lines"`
	ID    lineKey  `kv:"key"`
	Place int
}

const buyerCount = 300

var backrefs = []string{"Sales", "Shared", "Lines"}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type shop struct {
	db     *mapper.DB
	buyers *mapper.Collection[buyer, int]
	sales  *mapper.Collection[sale, int]
}

// newShop gives each buyer some purchases, whose Place counts from 0 in the order of their keys.
func newShop(t *testing.T, store stores.Store, purchases func(buyer int) int) shop {
	ctx := t.Context()
	db, err := mapper.New(ctx, store)
	ok(t, err)
	t.Cleanup(func() { ok(t, db.Close()) })
	var buyers []*buyer
	var sales []*sale
	var lines []*line
	for id := 1; id <= buyerCount; id++ {
		buyers = append(buyers, &buyer{ID: id})
		for place := range purchases(id) {
			sales = append(sales, &sale{ID: len(sales) + 1, BuyerID: id, PayerIDs: []int{id, buyerCount + 1}, Place: place})
			lines = append(lines, &line{ID: lineKey{id, place}, Place: place})
		}
	}
	load[line, lineKey](t, db, lines)
	return shop{db, load[buyer, int](t, db, buyers), load[sale, int](t, db, sales)}
}

func load[T, K any](t *testing.T, db *mapper.DB, records []*T) *mapper.Collection[T, K] {
	c, err := mapper.Register[T, K](t.Context(), db)
	ok(t, err)
	_, err = c.Import(t.Context(), func(yield func(*T, error) bool) {
		for _, r := range records {
			if !yield(r, nil) {
				return
			}
		}
	})
	ok(t, err)
	return c
}

// finds demands that a query gives the first buyers, up to a limit, for which holds is true.
func finds(ctx context.Context, t *testing.T, q mapper.Query[buyer], holds func(buyer int) bool) {
	t.Helper()
	const limit = 20
	found, err := q.Limit(limit).List(ctx)
	ok(t, err)
	var got, want []int
	for _, b := range found {
		got = append(got, b.ID)
	}
	for id := 1; id <= buyerCount && len(want) < limit; id++ {
		if holds(id) {
			want = append(want, id)
		}
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestAMatchIsFoundWhereverItIsAmongTheOwnersRecords(t *testing.T) {
	purchases := func(buyer int) int {
		if buyer > 12 {
			return 0
		}
		return []int{0, 1, 8, 9, 40, 41}[buyer%6]
	}
	teststores.Each(t, func(t *testing.T, place *teststores.Place) {
		s := newShop(t, place.Open(t), purchases)
		for _, backref := range backrefs {
			for _, from := range []int{0, 7, 8, 39, 40, 41} {
				has := mapper.Has(backref, mapper.Ge("Place", from))
				finds(t.Context(), t, s.buyers.Where(has), func(id int) bool { return purchases(id) > from })
				finds(t.Context(), t, s.buyers.Where(mapper.Not(has)), func(id int) bool { return purchases(id) <= from })
			}
		}
		nested := mapper.Not(mapper.Has("Sales", mapper.Has("Buyer.Lines", mapper.Eq("Place", 8))))
		finds(t.Context(), t, s.buyers.Where(nested), func(id int) bool { return purchases(id) <= 8 })

		// A transaction hides the entries that it has deleted, so a round may bring none.
		ok(t, s.db.Update(t.Context(), func(ctx context.Context) error {
			_, err := s.sales.Where(mapper.In("BuyerID", 1, 2), mapper.Lt("Place", 2)).Delete(ctx)
			ok(t, err)
			finds(ctx, t, s.buyers.Where(mapper.Not(mapper.Has("Sales"))), func(id int) bool { return purchases(id) == 0 || id == 1 })
			return nil
		}))
	})
}

// countingStore counts the entries that its gets and scans give.
type countingStore struct {
	stores.Store
	entries atomic.Int64
}

func (s *countingStore) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	return s.Store.Get(ctx, keys, func(i int, e stores.Entry) error {
		s.count(keys[i].Space)
		return visit(i, e)
	})
}

func (s *countingStore) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	return s.Store.Scan(ctx, ranges, func(i int, e stores.Entry) (bool, error) {
		s.count(ranges[i].Space)
		return visit(i, e)
	})
}

// count leaves out the mapper's bookkeeping, which it reads at times of its own.
func (s *countingStore) count(space string) {
	if space[0] != '$' {
		s.entries.Add(1)
	}
}

func TestNotHasStopsReadingAnOwnersRecordsAtAMatch(t *testing.T) {
	store := &countingStore{Store: mock.NewStore()}
	s := newShop(t, store, func(buyer int) int {
		if buyer <= 10 {
			return 300
		}
		return 0
	})
	// It takes 257 entries of each side to compare them, and then a chunk of 32 buyers.
	const overhead = 2*257 + 32
	for _, c := range []struct {
		has      mapper.Cond
		perOwner int64
	}{
		{mapper.Has("Sales"), 2 * 1},
		{mapper.Has("Sales", mapper.Gt("Place", 5)), 2 * 8},
		{mapper.Has("Shared", mapper.Gt("Place", 20)), 2 * (8 + 32)},
		{mapper.Has("Lines"), 1},
		{mapper.Has("Lines", mapper.Gt("Place", 5)), 8},
	} {
		store.entries.Store(0)
		q := s.buyers.Where(mapper.Not(c.has))
		finds(t.Context(), t, q, func(id int) bool { return id > 10 })
		if got, want := store.entries.Load(), overhead+10*c.perOwner; got != want {
			t.Errorf("%s: it read %d entries, want %d", q.Explain(), got, want)
		}
	}
}
