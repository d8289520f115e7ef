package mappersuite_test

import (
	"context"
	"iter"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

func generated[T any](n int, create func(i int) *T) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		for i := range n {
			if !yield(create(i), nil) {
				return
			}
		}
	}
}

func TestImportFitsItsBatchesToTheStore(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		people := register[person, int64](t, db, ifKept(db, mapper.Tag("Name", "unique"))...)
		n, err := people.Saving("Homes").Import(t.Context(), generated(250, func(i int) *person {
			return &person{Name: strconv.Itoa(i), Homes: []*address{{Street: strconv.Itoa(i)}}}
		}))
		ok(t, err)
		all := fetchAll(t, people.With("Homes"))
		wantEqual(t, []int{n, len(all)}, []int{250, 250})
		for i, p := range all {
			wantEqual(t, []string{p.Name, streets(p.Homes)}, []string{strconv.Itoa(i), strconv.Itoa(i)})
		}

		large := strings.Repeat("x", 300<<10)
		n, err = register[article, int](t, db).Import(t.Context(), generated(6, func(int) *article { return &article{Title: large} }))
		ok(t, err)
		wantEqual(t, n, 6)
	})
}

func TestImportCountsWhatItWroteBeforeAnError(t *testing.T) {
	ending := func(last *article, err error) iter.Seq2[*article, error] {
		return func(yield func(*article, error) bool) {
			for range 150 {
				if !yield(&article{}, nil) {
					return
				}
			}
			yield(last, err)
		}
	}
	reused := &article{}
	for name, c := range map[string]struct {
		source  iter.Seq2[*article, error]
		kind    error
		written int
	}{
		"of the source":       {ending(nil, errHoarse), errHoarse, 150},
		"of a nil entity":     {ending(nil, nil), mapper.ErrInvalid, 150},
		"of a bad entity":     {ending(&article{Title: "rude"}, nil), errRude, 100},
		"of a reused pointer": {generated(3, func(i int) *article { reused.ID = i + 1; return reused }), mapper.ErrInvalid, 0},
	} {
		t.Run(name, func(t *testing.T) {
			db, _ := mockedDB(t)
			articles := register[article, int](t, db)
			n, err := articles.Import(t.Context(), c.source)
			fails(t, err, c.kind)
			wantEqual(t, n, c.written)
			wantCount(t, articles, n)
		})
	}
}

func TestImportStopsAtAFailedCommitOrACancellation(t *testing.T) {
	db, store := mockedDB(t)
	articles := register[article, int](t, db)
	store.On(mock.Commit).Nth(2).Fail(nil)
	n, err := articles.Import(t.Context(), generated(math.MaxInt, func(int) *article { return &article{} }))
	fails(t, err, mock.ErrInjected)
	wantEqual(t, n, 100)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	drawn := 0
	n, err = articles.Import(ctx, generated(math.MaxInt, func(i int) *article {
		drawn++
		if i == 120 {
			cancel()
		}
		return &article{}
	}))
	fails(t, err, context.Canceled)
	wantEqual(t, []int{n, drawn}, []int{100, 121})
	wantCount(t, articles, 200)
}

func TestImportBelongsToATransaction(t *testing.T) {
	db, _ := mockedDB(t)
	articles := register[article, int](t, db)
	fails(t, db.Update(t.Context(), func(ctx context.Context) error {
		n, err := articles.Import(ctx, generated(300, func(int) *article { return &article{} }))
		ok(t, err)
		wantEqual(t, n, 300)
		return errHoarse
	}), errHoarse)
	wantCount(t, articles, 0)
}
