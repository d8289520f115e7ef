package mappersuite_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/mapper"
)

type hScan struct {
	_          struct{} `kv:"entity=scans"`
	ID         int      `kv:"key"`
	Rank       int
	Image      string
	CustomerID int        `kv:"ref=customers"`
	Customer   *hCustomer `kv:"join=CustomerID"`
}

func TestHasFiltersASortThatSpills(t *testing.T) {
	const size = 300
	_, db := qMock(t)
	s := newHShop(t, db, 2*size, 0)
	scans := register[hScan, int](t, db)
	image := strings.Repeat("x", 160<<10)
	qImport(t, scans, size, func(i int) *hScan { return &hScan{ID: i + 1, Rank: i * 7 % size, Image: image, CustomerID: i + 1} })
	want := slices.DeleteFunc(qRange(1, size), func(id int) bool { return s.in(id, "c1") })
	slices.SortFunc(want, func(a, b int) int { return (a-1)*7%size - (b-1)*7%size })

	q := scans.Where(mapper.Ne("Customer.Labels.env", "none"), mapper.Has("Customer", mapper.Not(mapper.Eq("Country", "c1"))))
	q = q.OrderBy("Rank").With("Customer")
	for _, q := range []mapper.Query[hScan]{q, q.Filter(func(scan *hScan) bool { return scan.Customer != nil })} {
		var got []int
		for scan, err := range q.All(t.Context()) {
			ok(t, err)
			got = append(got, scan.Customer.ID)
		}
		qEqual(t, got, want)
		last, err := q.Offset(260).List(t.Context())
		ok(t, err)
		qEqual(t, qIDs(last), want[260:])
		qEqual(t, last[0].Customer.ID, want[260])
	}
	n, err := q.Offset(5).Delete(t.Context())
	ok(t, err)
	qEqual(t, n, len(want)-5)
	qFinds(t, q, want[:5]...)
}

func TestHasFiltersAPartialOrderAndItsReports(t *testing.T) {
	type line struct{ ID, Total int }
	type total struct {
		Count int `kv:"count"`
		Sum   int `kv:"sum=Total"`
	}
	_, db := qMock(t)
	s := newHShop(t, db, 900, 700)
	orders := register[hOrder, int](t, db, mapper.Tag("Total", "index"), mapper.Tag("CustomerID", "index"))
	for name, c := range s.cases() {
		t.Run(name, func(t *testing.T) {
			var want []line
			for _, id := range s.ids(c.holds) {
				want = append(want, line{id, s.all[id-1].Total})
			}
			slices.SortFunc(want, func(a, b line) int { return cmp.Or(b.Total-a.Total, a.ID-b.ID) })
			want = want[min(1, len(want)):min(41, len(want))]
			sum := total{Count: len(want)}
			for _, l := range want {
				sum.Sum += l.Total
			}
			q := orders.Where(c.cond).OrderBy("-Total", "ID").Offset(1).Limit(40)
			if got := selected[line](t, q); !slices.Equal(got, want) {
				t.Errorf("%s: got %v, want %v", q.Explain(), got, want)
			}
			qEqual(t, selected[total](t, q), []total{sum})
		})
	}
}

func TestSelectGoesThroughASingleBackref(t *testing.T) {
	type row struct {
		Bio   int `kv:"from=Author.Bio.ID"`
		Books int `kv:"count"`
	}
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		_, books := qLibrary(t, db)
		ok(t, register[qBio, int](t, db).Put(t.Context(), &qBio{ID: 7, AuthorID: 2}, &qBio{ID: 8, AuthorID: 9}))
		qEqual(t, selected[row](t, books.Where()), []row{{0, 40}, {7, 5}, {8, 5}})
	})
}
