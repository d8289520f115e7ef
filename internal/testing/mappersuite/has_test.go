package mappersuite_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/mapper"
)

type hRegion struct {
	_    struct{} `kv:"entity=regions"`
	ID   int      `kv:"key"`
	Name string
}

type hCustomer struct {
	_        struct{} `kv:"entity=customers"`
	ID       int      `kv:"key"`
	Country  string
	RegionID *int     `kv:"ref=regions"`
	Region   *hRegion `kv:"join=RegionID"`
	Labels   map[string]string
}

type hLine struct {
	MakerID int        `kv:"ref=customers"`
	Maker   *hCustomer `kv:"join=MakerID"`
}

type hOrder struct {
	_          struct{} `kv:"entity=orders"`
	ID         int      `kv:"key"`
	Total      int
	CustomerID int          `kv:"ref=customers"`
	Customer   *hCustomer   `kv:"join=CustomerID"`
	CopyIDs    []int        `kv:"ref=customers"`
	Copies     []*hCustomer `kv:"join=CopyIDs"`
	Lines      []hLine
}

// hShop keeps its records in memory too. Some references are zero or nil, and some dangle.
type hShop struct {
	orders    *mapper.Collection[hOrder, int]
	customers *mapper.Collection[hCustomer, int]
	all       []*hOrder
	byID      map[int]*hCustomer
}

func newHShop(t *testing.T, db *mapper.DB, customers, orders int) *hShop {
	t.Helper()
	s := &hShop{byID: map[int]*hCustomer{}}
	s.customers = register[hCustomer, int](t, db, ifKept(db, mapper.Tag("Country", "index"))...)
	s.orders = register[hOrder, int](t, db, ifKept(db, mapper.Tag("CustomerID", "index"))...)
	qImport(t, register[hRegion, int](t, db), 2, func(i int) *hRegion { return &hRegion{ID: i + 1, Name: fmt.Sprint("r", i+1)} })
	qImport(t, s.customers, customers, func(i int) *hCustomer {
		c := &hCustomer{ID: i + 1, Country: fmt.Sprint("c", i%10)}
		if region := i % 4; region > 0 {
			c.RegionID = &region
			c.Labels = map[string]string{"a.b": "x", "env": fmt.Sprint("e", region)}
		}
		s.byID[c.ID] = c
		return c
	})
	qImport(t, s.orders, orders, func(i int) *hOrder {
		o := &hOrder{ID: i + 1, Total: i % 7, CustomerID: i % (customers + 3), Lines: []hLine{{MakerID: i % 5}, {MakerID: i % 3}}}
		o.CopyIDs = []int{i % 11, customers + 1}[:i%3]
		s.all = append(s.all, o)
		return o
	})
	return s
}

func (s *hShop) in(customer int, country string) bool {
	return s.byID[customer] != nil && s.byID[customer].Country == country
}

// region returns 0 where there is none.
func (s *hShop) region(o *hOrder) int {
	if c := s.byID[o.CustomerID]; c != nil && c.RegionID != nil && *c.RegionID <= 2 {
		return *c.RegionID
	}
	return 0
}

func (s *hShop) ids(holds func(*hOrder) bool) []int {
	return qIDs(slices.DeleteFunc(slices.Clone(s.all), func(o *hOrder) bool { return !holds(o) }))
}

type hCase struct {
	cond  mapper.Cond
	holds func(*hOrder) bool
}

func (s *hShop) cases() map[string]hCase {
	inC1 := func(o *hOrder) bool { return s.in(o.CustomerID, "c1") }
	none := func(o *hOrder) bool { return s.byID[o.CustomerID] == nil }
	c1 := mapper.Eq("Country", "c1")
	return map[string]hCase{
		"path":     {mapper.Eq("Customer.Country", "c1"), inC1},
		"Ne":       {mapper.Ne("Customer.Country", "c1"), func(o *hOrder) bool { return !inC1(o) }},
		"nil":      {mapper.Eq("Customer.Country", nil), none},
		"Lt":       {mapper.Lt("Customer.Country", "c1"), func(o *hOrder) bool { return s.in(o.CustomerID, "c0") }},
		"In":       {mapper.In[any]("Customer.Country", "c1", nil), func(o *hOrder) bool { return inC1(o) || none(o) }},
		"Not":      {mapper.Not(mapper.Has("Customer")), none},
		"by key":   {mapper.Has("Customer", mapper.Eq("ID", 2)), func(o *hOrder) bool { return o.CustomerID == 2 }},
		"two hops": {mapper.Eq("Customer.Region.Name", "r2"), func(o *hOrder) bool { return s.region(o) == 2 }},
		"nil hop":  {mapper.Eq("Customer.Region.Name", nil), func(o *hOrder) bool { return s.region(o) == 0 }},
		"nested": {mapper.Has("Customer", mapper.Not(mapper.Has("Region"))),
			func(o *hOrder) bool { return !none(o) && s.region(o) == 0 }},
		"map": {mapper.Eq("Customer.Labels.env", "e1"), func(o *hOrder) bool { return s.region(o) == 1 }},
		"Or": {mapper.Or(mapper.Eq("Total", 3), mapper.Has("Customer", c1)),
			func(o *hOrder) bool { return o.Total == 3 || inC1(o) }},
		"And": {mapper.And(mapper.Eq("Customer.Country", "c1"), mapper.Eq("Customer.Region.ID", 1), mapper.Lt("ID", 30)),
			func(o *hOrder) bool { return inC1(o) && s.region(o) == 1 && o.ID < 30 }},
		"list": {mapper.Has("Copies", c1),
			func(o *hOrder) bool { return len(o.CopyIDs) > 0 && s.in(o.CopyIDs[0], "c1") }},
		"empty list": {mapper.Not(mapper.Has("Copies")),
			func(o *hOrder) bool { return len(o.CopyIDs) == 0 || s.byID[o.CopyIDs[0]] == nil }},
		"in a list": {mapper.Has("Lines.Maker", c1),
			func(o *hOrder) bool { return s.in(o.Lines[0].MakerID, "c1") || s.in(o.Lines[1].MakerID, "c1") }},
	}
}

// hFinds demands the same results of every way to run a query.
func hFinds(t *testing.T, q mapper.Query[hOrder], want []int) {
	t.Helper()
	ctx := t.Context()
	qFinds(t, q, want...)
	qFinds(t, q.Offset(1).Limit(2), append([]int(nil), want[min(1, len(want)):min(3, len(want))]...)...)
	var looped, paged []*hOrder
	for o, err := range q.All(ctx) {
		ok(t, err)
		looped = append(looped, o)
	}
	qEqual(t, slices.Sorted(slices.Values(qIDs(looped))), want)
	for cursor, more := "", true; more; more = cursor != "" {
		page, next, err := q.OrderBy("Total").Page(ctx, cursor, len(want)/2+1)
		ok(t, err)
		paged = append(paged, page...)
		cursor = next
	}
	slices.SortFunc(looped, func(a, b *hOrder) int { return (a.Total-b.Total)*1e6 + a.ID - b.ID })
	qEqual(t, qIDs(paged), qIDs(looped))
	qCounts(t, q.Filter(func(o *hOrder) bool {
		if !slices.Contains(want, o.ID) {
			t.Errorf("the Filter saw order %d", o.ID)
		}
		return o.ID != want[0]
	}), max(len(want)-1, 0))
}

func TestConditionsAcrossJoinsAgreeFromEitherSide(t *testing.T) {
	for _, size := range []struct{ customers, orders int }{{12, 300}, {300, 20}, {20, 7}} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			eachDB(t, func(t *testing.T, db *mapper.DB) {
				s := newHShop(t, db, size.customers, size.orders)
				for name, c := range s.cases() {
					t.Run(name, func(t *testing.T) { hFinds(t, s.orders.Where(c.cond), s.ids(c.holds)) })
				}
			})
		})
	}
}

func TestHasFollowsBackrefs(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		authors, books := qLibrary(t, db)
		ok(t, authors.Put(t.Context(), &qAuthor{ID: 11}))
		ok(t, books.Put(t.Context(), &qBook{ID: 200, AuthorID: 3, Year: -1, Editors: []int{4, 11}}))
		ok(t, register[qBio, int](t, db).Put(t.Context(), &qBio{ID: 7, AuthorID: 2}))
		ok(t, register[qChapter, qChapterKey](t, db).Put(t.Context(), &qChapter{Key: qChapterKey{Book: 51, Number: 1}}))
		qFinds(t, authors.Where(mapper.Not(mapper.Has("Books"))), 11)
		qFinds(t, authors.Where(mapper.Has("Latest", mapper.Eq("Year", -1))), 3)
		qFinds(t, authors.Where(mapper.Has("Edited", mapper.Eq("Author.ID", 3))), 4, 11)
		qFinds(t, authors.Where(mapper.Has("Books", mapper.Has("Chapters"))), 5)
		qFinds(t, authors.Where(mapper.In("ID", 4, 5), mapper.Has("Books", mapper.Has("Chapters"))), 5)
		qFinds(t, authors.Where(mapper.Has("Books", mapper.Eq("Year", 9), mapper.Eq("Pages", 7))))
		qFinds(t, authors.Where(mapper.Eq("Bio.ID", 7)), 2)
		qFinds(t, books.Where(mapper.Has("Author.Bio")), qRange(21, 25)...)
	})
}

func TestDeleteTakesConditionsAcrossRelations(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		s := newHShop(t, db, 12, 60)
		c := s.cases()["path"]
		n, err := s.orders.Where(c.cond).Delete(t.Context())
		ok(t, err)
		qEqual(t, n, len(s.ids(c.holds)))
		qFinds(t, s.orders.Where(), s.ids(func(o *hOrder) bool { return !c.holds(o) })...)
	})
}

func TestATransactionRerunsIfARelatedRecordChanges(t *testing.T) {
	for _, size := range []struct{ customers, orders int }{{10, 40}, {40, 5}} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
				s := newHShop(t, db, size.customers, size.orders)
				var counts []int
				ok(t, db.Update(t.Context(), func(ctx context.Context) error {
					n, err := s.orders.Where(mapper.Eq("Customer.Country", "new")).Count(ctx)
					if err != nil {
						return err
					}
					counts = append(counts, n)
					if len(counts) == 1 {
						ok(t, s.customers.Put(t.Context(), &hCustomer{ID: 3, Country: "new"}))
					}
					return s.orders.Put(ctx, &hOrder{ID: 1000, Total: n})
				}))
				qEqual(t, counts, []int{0, len(s.ids(func(o *hOrder) bool { return o.CustomerID == 3 }))})
			})
		})
	}
}

func TestARelationIsReadInBulkFromItsSmallerSide(t *testing.T) {
	store, db := qMock(t)
	s := newHShop(t, db, 1000, 3000)
	list := func(q mapper.Query[hOrder]) func() error {
		return func() error { return errorOf(q.List(t.Context())) }
	}
	c1 := mapper.Eq("Customer.Country", "c1")
	qCalls(t, store, "get 1, get 1", list(s.orders.Where(mapper.Eq("ID", 3), c1)))
	qCalls(t, store, "get 1, scan, get 3", list(s.orders.Where(mapper.Eq("Customer.ID", 3))))
	// The first two scans compare the sides.
	qCalls(t, store, "scan, scan, scan, get 100, scan, get 300", list(s.orders.Where(c1)))
	qCalls(t, store, "scan, scan, scan, get 19", list(s.orders.Where(mapper.Le("ID", 20), c1)))
	qCalls(t, store, "", func() error {
		want := "orders: scan all records; semi-join Customer from the smaller side (customers: scan index Country (1 range))"
		qEqual(t, s.orders.Where(c1).Explain(), want)
		return nil
	})
}

func TestABadPathIsRefusedBeforeAnyRead(t *testing.T) {
	store, db := qMock(t)
	s := newHShop(t, db, 12, 20)
	store.ResetCalls()
	for _, c := range []struct {
		cond mapper.Cond
		says []string
	}{
		{mapper.Eq("Customer.Contry", "c1"), []string{"orders: field Customer.Contry:", "Country"}},
		{mapper.Eq("Customer.Region.Name", 1), []string{"field Customer.Region.Name:", "cannot compare"}},
		{mapper.Eq("Copies.Country", "c1"), []string{"field Copies.Country:", `Has("Copies"`}},
		{mapper.Eq("Lines.Maker.Country", "c1"), []string{"field Lines.Maker.Country:", `Has("Lines.Maker"`}},
		{mapper.Eq("Customer", nil), []string{"field Customer:", `Has("Customer"`}},
		{mapper.Has("Custmer"), []string{"field Custmer:", "Customer"}},
		{mapper.Has("Total"), []string{"field Total:", "no join or backref"}},
		{mapper.Has("Copies", mapper.Eq("Region.Nam", "")), []string{"field Copies.Region.Nam:"}},
		{mapper.Has("Copies", mapper.Cond{}), []string{"zero Cond"}},
		{mapper.Eq("Customer.Labels.", ""), []string{"key is missing"}},
		{mapper.Eq("Totl", 1), []string{"field Totl:"}},
	} {
		q := s.orders.Where(mapper.Has("Customer", mapper.Eq("ID", 1)), c.cond)
		fails(t, errorOf(q.List(t.Context())), mapper.ErrInvalid, c.says...)
	}
	fails(t, errorOf(s.orders.Where().OrderBy("Customer.Country").List(t.Context())), mapper.ErrInvalid, "related record")
	wantCalls(t, store, "")
	fails(t, registerError[hOrder, int](t, db, mapper.Index("Total", mapper.Has("Customer"))), mapper.ErrInvalid, "Has")
	fails(t, registerError[hCustomer, int](t, db, mapper.Index("Country", mapper.Eq("Labels.env", "e"))), mapper.ErrInvalid, "map's key")
}

func TestAPathGoesThroughMapKeys(t *testing.T) {
	type port struct {
		Number int
		Flags  map[bool]string
	}
	type host struct {
		ID     int `kv:"key"`
		Labels map[string]string
		Ports  map[int16]port
		Groups map[string]map[string][]string
	}
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		hosts := register[host, int](t, db, mapper.Tag("_", "entity=hosts"))
		ok(t, hosts.Put(t.Context(), &host{ID: 1},
			&host{ID: 2, Labels: map[string]string{"a.b/c": "x", "env": ""}, Groups: map[string]map[string][]string{"a": {"b": {"p", "q"}}}},
			&host{ID: 3, Labels: map[string]string{"env": "prod"}, Ports: map[int16]port{-1: {}, 300: {80, map[bool]string{true: "on"}}}}))
		qFinds(t, hosts.Where(mapper.Eq("Labels.env", "prod")), 3)
		qFinds(t, hosts.Where(mapper.Eq("Labels.env", "")), 2)
		qFinds(t, hosts.Where(mapper.Eq("Labels.env", nil)), 1)
		qFinds(t, hosts.Where(mapper.Ne("Labels.a.b/c", "x")), 1, 3)
		qFinds(t, hosts.Where(mapper.Gt("Ports.300.Number", 1)), 3)
		qFinds(t, hosts.Where(mapper.Eq("Ports.300.Flags.true", "on")), 3)
		qFinds(t, hosts.Where(mapper.Contains("Groups.a.b", "q")), 2)
		qFinds(t, hosts.Where().OrderBy("-Labels.env"), 3, 2, 1)
		fails(t, errorOf(hosts.Where(mapper.Eq("Ports.x.Number", 1)).List(t.Context())), mapper.ErrInvalid, "Ports.x.Number", "int16")
	})
}

func TestUntypedQueriesCrossRelationsByTheCatalog(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		s := newHShop(t, db, 12, 40)
		all, err := untyped.Load(t.Context(), (*engine.DB)(db).Core())
		ok(t, err)
		count := func(entity string, conds ...query.Cond) (int, error) {
			e, err := all.Find(entity)
			ok(t, err)
			return e.Count(t.Context(), query.Spec{Conds: conds})
		}
		wantCount := func(want int, entity string, conds ...query.Cond) {
			t.Helper()
			n, err := count(entity, conds...)
			ok(t, err)
			qEqual(t, n, want)
		}
		has := func(name string, conds ...query.Cond) query.Cond {
			return query.Cond{Op: query.Has, Field: name, Value: conds}
		}
		eq := func(field string, value any) query.Cond { return query.Cond{Op: query.Eq, Field: field, Value: value} }
		wantCount(len(s.ids(s.cases()["two hops"].holds)), "orders", eq("CustomerID.RegionID.Name", "r2"))
		wantCount(len(s.ids(s.cases()["list"].holds)), "orders", has("CopyIDs", eq("Country", "c1")))
		wantCount(1, "regions", has("customers", eq("Labels.env", "e2")))
		wantCount(1, "regions", has("customers", has("orders.CustomerID", eq("ID", 3))))
		fails(t, errorOf(count("customers", has("orders"))), mapper.ErrInvalid, "orders.CustomerID", "orders.CopyIDs")
		fails(t, errorOf(count("orders", eq("CopyIDs.Country", "c1"))), mapper.ErrInvalid, "has CopyIDs")
	})
}
