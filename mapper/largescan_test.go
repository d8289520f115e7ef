package mapper_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

type bulky struct {
	_     struct{} `kv:"entity=bulkies"`
	ID    int      `kv:"key"`
	Group int      `kv:"index"`
	Text  string
}

// bulkies stores n records of half a MiB, so that a scan for All ends after eight.
func bulkies(t *testing.T, db *mapper.DB, n int) *mapper.Collection[bulky, int] {
	c := register[bulky, int](t, db)
	for id := 1; id <= n; id++ {
		ok(t, c.Put(t.Context(), &bulky{ID: id, Group: id % 5, Text: strings.Repeat("x", 512<<10)}))
	}
	return c
}

func bulkyIDs(ctx context.Context, t *testing.T, q mapper.Query[bulky]) (ids []int) {
	for r, err := range q.All(ctx) {
		ok(t, err)
		ids = append(ids, r.ID)
	}
	return ids
}

func TestAllAgreesWithListWhereScansEndBySize(t *testing.T) {
	db := newDB(t, mock.NewStore())
	c := bulkies(t, db, 20)
	three := c.Where(mapper.Or(mapper.Lt("ID", 9), mapper.And(mapper.Gt("ID", 9), mapper.Lt("ID", 19)), mapper.Gt("ID", 19)))
	compare := func(ctx context.Context) {
		for name, q := range map[string]mapper.Query[bulky]{
			"ranges":   three.Limit(100),
			"reverse":  three.OrderBy("-ID"),
			"offset":   three.Offset(3).Limit(12),
			"filtered": three.Filter(func(r *bulky) bool { return r.ID%4 != 0 }).Offset(1),
			"merged":   c.Where(mapper.Gt("Group", 0)).Offset(2).Limit(12),
		} {
			list, err := q.List(ctx)
			ok(t, err)
			var want []int
			for _, r := range list {
				want = append(want, r.ID)
			}
			if got := bulkyIDs(ctx, t, q); !slices.Equal(got, want) || len(got) < 9 {
				t.Errorf("%s: All gave %v, and List %v", name, got, want)
			}
		}
	}
	compare(t.Context())
	ok(t, db.Update(t.Context(), func(ctx context.Context) error {
		ok(t, c.Delete(ctx, 1, 8))
		ok(t, c.Put(ctx, &bulky{ID: 2, Group: 1}, &bulky{ID: 21, Group: 1}))
		compare(ctx)
		return nil
	}))
}

// tallied counts the entries that a store's scans visit.
type tallied struct {
	stores.Store
	visits *int
}

func (s tallied) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	return s.Store.Scan(ctx, ranges, func(i int, e stores.Entry) (bool, error) {
		*s.visits++
		return visit(i, e)
	})
}

func TestAllHoldsFewLargeRecordsAtOnce(t *testing.T) {
	visits := 0
	c := bulkies(t, newDB(t, tallied{mock.NewStore(), &visits}), 20)
	visits = 0
	for _, err := range c.Where().All(t.Context()) {
		ok(t, err)
		if visits > 8 {
			t.Fatalf("it read %d records of half a MiB at once", visits)
		}
		visits = 0
	}
}

// A transaction that has written, like a server, reads all that a scan asks for.
func TestAllDoesNotReadLargeRecordsOverAndOver(t *testing.T) {
	const n = 80
	visits := 0
	db := newDB(t, tallied{mock.NewStore(), &visits})
	c := bulkies(t, db, n)
	ok(t, db.Update(t.Context(), func(ctx context.Context) error {
		ok(t, c.Put(ctx, &bulky{ID: 1}))
		visits = 0
		if ids := bulkyIDs(ctx, t, c.Where()); len(ids) != n || visits > 2*n {
			t.Errorf("for %d of %d records it read %d", len(ids), n, visits)
		}
		return nil
	}))
}
