package mappersuite_test

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"math/big"
	"testing"
	"time"

	"github.com/quagmt/udecimal"
	"github.com/shopspring/decimal"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

type selRegion struct {
	ID   int `kv:"key"`
	Name string
}

type selBuyer struct {
	ID       int `kv:"key"`
	Country  string
	RegionID int        `kv:"ref=sel_regions"`
	Region   *selRegion `kv:"join=RegionID"`
	_        struct{}   `kv:"entity=sel_buyers"`
}

type selLine struct{ Quantity int }

type selSale struct {
	_       struct{} `kv:"entity=sales"`
	ID      int      `kv:"key"`
	Kind    string
	Brand   string `kv:"fold"`
	Units   int64
	Total   decimal.Decimal
	Weight  float64
	Rating  *int
	Placed  time.Time
	Labels  map[string]string
	Lines   []selLine
	Box     struct{ Width, Height int }
	BuyerID int       `kv:"ref=sel_buyers"`
	Buyer   *selBuyer `kv:"join=BuyerID"`
}

type selSales = mapper.Collection[selSale, int]

func selDay(day int) time.Time { return time.Date(2024, 1, day, 0, 0, 0, 0, time.UTC) }

// selShop has five sales. The fourth has no buyer, and the buyer of the fifth is gone.
func selShop(t testing.TB, db *mapper.DB, opts ...mapper.RegisterOption) *selSales {
	ctx := t.Context()
	regions := register[selRegion, int](t, db, mapper.Tag("_", "entity=sel_regions"))
	ok(t, regions.Put(ctx, &selRegion{ID: 1, Name: "Europe"}))
	ok(t, register[selBuyer, int](t, db).Put(ctx, &selBuyer{ID: 1, Country: "FR", RegionID: 1}, &selBuyer{ID: 2, Country: "BR"}))
	sales := register[selSale, int](t, db, opts...)
	price := decimal.RequireFromString
	ok(t, sales.Put(ctx,
		&selSale{ID: 1, Kind: "tea", Brand: "acme", Units: 2, Total: price("0.10"), Rating: new(4), Placed: selDay(3), BuyerID: 1},
		&selSale{ID: 2, Kind: "coffee", Brand: "Zed", Units: 5, Total: price("9"), Placed: selDay(1), BuyerID: 2, Lines: []selLine{{7}}},
		&selSale{ID: 3, Kind: "tea", Brand: "ACME", Units: -1, Total: price("0.2"), Rating: new(1), Placed: selDay(2), BuyerID: 1},
		&selSale{ID: 4, Kind: "tea", Brand: "zed", Units: 9, Total: price("10"), Placed: selDay(5), Labels: map[string]string{"env": "dev"}},
		&selSale{ID: 5, Kind: "coffee", Brand: "Acme", Units: 1, Total: price("-1.5"), Placed: selDay(4), BuyerID: 9},
	))
	return sales
}

func selected[R, T any](t testing.TB, q mapper.Query[T]) []R {
	t.Helper()
	rows, err := mapper.Select[R](t.Context(), q)
	ok(t, err)
	return rows
}

func selectError[R, T any](t testing.TB, q mapper.Query[T]) error {
	return errorOf(mapper.Select[R](t.Context(), q))
}

type selByKind struct {
	Kind  string
	N     int `kv:"count"`
	Units int `kv:"sum=Units"`
}

func TestSelectProjectsAndGroupsOnEveryCodec(t *testing.T) {
	type kind struct{ Kind string }
	type projection struct {
		kind
		Key     uint8 `kv:"from=ID"`
		Rating  sql.NullInt64
		Lines   []selLine
		Skipped string `kv:"-"`
	}
	type summary struct {
		Kind    string
		N       int             `kv:"count"`
		Total   decimal.Decimal `kv:"sum=Total"`
		Mean    decimal.Decimal `kv:"avg=Total"`
		Most    decimal.Decimal `kv:"max=Total"`
		Rating  float64         `kv:"avg=Rating"`
		Worst   sql.NullInt64   `kv:"min=Rating"`
		Ratings int             `kv:"sum=Rating"`
	}
	type span struct {
		N     int        `kv:"count"`
		First *time.Time `kv:"min=Placed"`
		Mean  *float64   `kv:"avg=Units"`
		Units *int       `kv:"sum=Units"`
	}
	for _, codec := range builtInCodecs {
		eachDB(t, func(t *testing.T, db *mapper.DB) {
			sales := selShop(t, db, mapper.Tag("_", "codec="+codec))
			wantEqual(t, selected[projection](t, sales.Where().OrderBy("Placed").Limit(2)), []projection{
				{kind: kind{"coffee"}, Key: 2, Lines: []selLine{{7}}},
				{kind: kind{"tea"}, Key: 3, Rating: sql.NullInt64{Int64: 1, Valid: true}},
			})
			summaries := selected[summary](t, sales.Where())
			wantEqual(t, fmt.Sprint(summaries), "[{coffee 2 7.5 3.75 9 0 {0 false} 0} {tea 3 10.3 3.4333333333333333333 10 2.5 {1 true} 5}]")
			wantEqual(t, summaries[1].Total.Exponent(), -2)
			wantEqual(t, selected[span](t, sales.Where()), []span{{5, new(selDay(1)), new(3.2), new(16)}})

			none := sales.Where(mapper.Eq("Kind", "milk"))
			wantEqual(t, selected[span](t, none), []span{{Units: new(0)}})
			wantEqual(t, selected[summary](t, none), []summary{})
			wantEqual(t, selected[projection](t, none), []projection{})
		})
	}
}

func TestSelectLimitsAndFiltersRecordsBeforeGrouping(t *testing.T) {
	type count struct {
		N int `kv:"count"`
	}
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		all := selShop(t, db).Where()
		wantEqual(t, selected[selByKind](t, all.Limit(3)), []selByKind{{"coffee", 1, 5}, {"tea", 2, 1}})
		wantEqual(t, selected[selByKind](t, all.OrderBy("-Units").Offset(1).Limit(2)), []selByKind{{"coffee", 1, 5}, {"tea", 1, 2}})
		wantEqual(t, selected[selByKind](t, all.OrderBy("-Kind")), []selByKind{{"coffee", 2, 6}, {"tea", 3, 10}})
		wantEqual(t, selected[selByKind](t, all.Limit(0)), []selByKind{})
		wantEqual(t, selected[count](t, all.Offset(1).Limit(9)), []count{{4}})
		odd := all.Filter(func(s *selSale) bool { return s.ID%2 == 1 })
		wantEqual(t, selected[selByKind](t, odd), []selByKind{{"coffee", 1, 1}, {"tea", 2, 1}})
		wantEqual(t, selected[count](t, odd), []count{{3}})
		wantEqual(t, selected[struct{ ID int }](t, odd.Offset(1)), []struct{ ID int }{{3}, {5}})
	})
}

func TestSelectGroupsValuesThatCompareAsEqual(t *testing.T) {
	type byBrand struct {
		Brand string
		N     int `kv:"count"`
	}
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		sales := selShop(t, db, ifKept(db, mapper.Tag("Brand", "index"))...)
		wantEqual(t, selected[byBrand](t, sales.Where()), []byBrand{{"ACME", 3}, {"Zed", 2}})
	})
}

type selByCountry struct {
	Country string  `kv:"from=Buyer.Country"`
	Region  *string `kv:"from=Buyer.Region.Name"`
	Units   int     `kv:"sum=Units"`
}

func TestSelectFollowsJoinsAndMapKeys(t *testing.T) {
	type labelled struct {
		Env     *string `kv:"from=Labels.env"`
		Country *string `kv:"from=Buyer.Country"`
	}
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		all := selShop(t, db).Where()
		wantEqual(t, selected[selByCountry](t, all), []selByCountry{{"", nil, 10}, {"BR", nil, 5}, {"FR", new("Europe"), 1}})
		wantEqual(t, selected[labelled](t, all.Offset(2)), []labelled{{nil, new("FR")}, {new("dev"), nil}, {}})
	})
}

func TestSelectTakesConditionsAcrossRelations(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		sales := selShop(t, db, ifKept(db, mapper.Tag("_", "index=Kind+Units"))...)
		wantEqual(t, selected[selByKind](t, sales.Where(mapper.Eq("Buyer.Country", "FR"))), []selByKind{{"tea", 2, 1}})
		wantEqual(t, selected[struct{ ID int }](t, sales.Where(mapper.Not(mapper.Has("Buyer")))), []struct{ ID int }{{4}, {5}})
	})
}

func TestSelectSeesItsTransaction(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		sales := selShop(t, db, mapper.Tag("_", "index=Kind+Units"))
		check := func(ctx context.Context) error {
			kinds, err := mapper.Select[selByKind](ctx, sales.Where())
			if err != nil {
				return err
			}
			wantEqual(t, kinds, []selByKind{{"coffee", 1, 5}, {"milk", 1, 7}, {"tea", 3, 10}})
			countries, err := mapper.Select[selByCountry](ctx, sales.Where(mapper.Eq("Kind", "milk")))
			wantEqual(t, countries, []selByCountry{{"BR", nil, 7}})
			return err
		}
		ok(t, db.Update(t.Context(), func(ctx context.Context) error {
			ok(t, sales.Put(ctx, &selSale{ID: 5, Kind: "milk", Units: 7, BuyerID: 2}))
			return check(ctx)
		}))
		ok(t, db.View(t.Context(), check))
	})
}

type selSum[N any] struct {
	Sum N `kv:"sum=Value"`
}

// selSumOf adds some values into an N.
func selSumOf[N, V any](t *testing.T, values ...V) (sum N, _ error) {
	type record struct {
		ID    int `kv:"key"`
		Value V
	}
	db, _ := mockedDB(t)
	c := register[record, int](t, db, mapper.Tag("_", "entity=values"))
	for i, v := range values {
		ok(t, c.Put(t.Context(), &record{ID: i + 1, Value: v}))
	}
	rows, err := mapper.Select[selSum[N]](t.Context(), c.Where())
	if err != nil {
		return sum, err
	}
	return rows[0].Sum, nil
}

func TestSelectSumsExactlyOrFails(t *testing.T) {
	show := func(sum any, err error) string { return fmt.Sprint(sum, " ", err) }
	price := decimal.RequireFromString
	wantEqual(t, show(selSumOf[int64](t, math.MaxInt64, 5, -6)), "9223372036854775806 <nil>")
	wantEqual(t, show(selSumOf[*big.Int](t, math.MinInt64, math.MinInt64)), "-18446744073709551616 <nil>")
	wantEqual(t, show(selSumOf[decimal.Decimal, uint64](t, math.MaxUint64, 1)), "18446744073709551616 <nil>")
	wantEqual(t, show(selSumOf[uint8, int8](t, 127, 127, 1)), "255 <nil>")
	wantEqual(t, show(selSumOf[decimal.Decimal](t, price("1e30"), price("0.1234567890123456789012"), price("-1e30"))), "0.1234567890123456789012 <nil>")
	wantEqual(t, show(selSumOf[*big.Rat](t, big.NewRat(1, 3), nil, big.NewRat(1, 6))), "1/2 <nil>")
	wantEqual(t, show(selSumOf[*big.Float](t, big.NewFloat(0.5), big.NewFloat(2))), "2.5 <nil>")
	wantEqual(t, show(selSumOf[float64](t, 1e100, 1, -1e100)), "1 <nil>")
	wantEqual(t, show(selSumOf[float64](t, math.MaxFloat64, math.MaxFloat64, -math.MaxFloat64)), "1.7976931348623157e+308 <nil>")
	wantEqual(t, show(selSumOf[float64](t, math.Inf(1), 1)), "+Inf <nil>")

	fails(t, errorOf(selSumOf[int64](t, math.MaxInt64, 1)), mapper.ErrTooLarge, "field Sum", "9223372036854775808", "int64")
	fails(t, errorOf(selSumOf[int8](t, 100, 28)), mapper.ErrTooLarge, "field Sum", "128", "int8")
	fails(t, errorOf(selSumOf[uint](t, -1)), mapper.ErrTooLarge, "field Sum")
	fails(t, errorOf(selSumOf[float64](t, 1<<53, 1)), mapper.ErrTooLarge, "field Sum")
	fails(t, errorOf(selSumOf[float64](t, math.MaxFloat64, math.MaxFloat64)), mapper.ErrTooLarge, "field Sum")
	fails(t, errorOf(selSumOf[udecimal.Decimal](t, price("1e-20"))), mapper.ErrTooLarge, "field Sum")
}

func TestSelectRefusesABadResultBeforeReading(t *testing.T) {
	db, store := mockedDB(t)
	all := selShop(t, db).Where()
	store.ResetCalls()
	refused := func(err error, words ...string) {
		t.Helper()
		fails(t, err, mapper.ErrInvalid, words...)
	}
	refused(selectError[int](t, all), "struct")
	refused(selectError[struct{}](t, all), "nothing to select")
	refused(selectError[struct{ Knd string }](t, all), "field Knd", "Kind")
	refused(selectError[struct{ Kind int }](t, all), "field Kind", "string")
	refused(selectError[struct{ Total float64 }](t, all), "field Total", "decimal")
	refused(selectError[struct{ Box struct{ Depth int } }](t, all), "field Box")
	refused(selectError[struct {
		X int `kv:"sum=Kind"`
	}](t, all), "field X", "Kind", "number")
	refused(selectError[struct {
		X int `kv:"sum=Lines.Quantity"`
	}](t, all), "field X", "Lines.Quantity", "list")
	refused(selectError[struct {
		X string `kv:"from=Buyer.Town"`
	}](t, all), "field X", "Buyer.Town")
	refused(selectError[struct {
		X int `kv:"avg=Units"`
	}](t, all), "field X", "average")
	refused(selectError[struct {
		X string `kv:"count"`
	}](t, all), "field X", "integer")
	refused(selectError[struct {
		X int `kv:"count,sum=Units"`
	}](t, all), "field X", "contradict")
	refused(selectError[struct {
		Lines []selLine
		N     int `kv:"count"`
	}](t, all), "field Lines", "cannot group")
	refused(selectError[selByKind](t, all.OrderBy("Nothing")), "Nothing")
	refused(selectError[selByKind](t, mapper.Query[selSale]{}), "zero value")
	wantCalls(t, store, "")

	fails(t, selectError[struct{ Units uint }](t, all), mapper.ErrTooLarge, "field Units", "-1")
}

// The records are damaged, so a Select that reads one fails.
func TestSelectReadsNoRecordIfAnIndexHasItAll(t *testing.T) {
	type row struct {
		ID    int
		Units int
	}
	type area struct {
		Width   int  `kv:"from=Box.Width"`
		Height  int  `kv:"max=Box.Height"`
		Highest *int `kv:"max=Rating"`
	}
	eachAtomicStore(t, func(t *testing.T, store stores.Store) {
		indexes := mapper.Tag("_", "index=Kind+-Units,index=Box.Width+Rating+Box.Height,index=BuyerID+Units")
		sales := selShop(t, newDB(t, store), indexes)
		damage := new(stores.Batch)
		for _, e := range storedEntries(t, store, "sales") {
			damage.Writes = append(damage.Writes, stores.Write{Space: "sales", Key: e.Key, Value: []byte("damaged")})
		}
		ok(t, store.Commit(t.Context(), damage))

		teas := sales.Where(mapper.Eq("Kind", "tea"))
		wantEqual(t, selected[selByKind](t, sales.Where()), []selByKind{{"coffee", 2, 6}, {"tea", 3, 10}})
		wantEqual(t, selected[selByKind](t, teas.OrderBy("Units").Limit(2)), []selByKind{{"tea", 2, 1}})
		wantEqual(t, selected[row](t, teas), []row{{1, 2}, {3, -1}, {4, 9}})
		wantEqual(t, selected[row](t, teas.OrderBy("-Units").Offset(1)), []row{{1, 2}, {3, -1}})
		wantEqual(t, selected[area](t, sales.Where()), []area{{Highest: new(4)}})
		wantEqual(t, len(selected[selByCountry](t, sales.Where())), 3)
		fails(t, selectError[struct{ Brand string }](t, teas), mapper.ErrCorrupt)
	})
}

func selMany(t testing.TB, sales *selSales, n, kinds int) (want []selByKind) {
	want = make([]selByKind, kinds)
	rows := make([]*selSale, n)
	for i := range rows {
		rows[i] = &selSale{ID: i + 1, Kind: fmt.Sprintf("%04d", i%kinds), Units: int64(i), BuyerID: 1 + i%2}
		group := &want[i%kinds]
		group.Kind = rows[i].Kind
		group.N++
		group.Units += i
	}
	ok(t, sales.Put(t.Context(), rows...))
	return want
}

func TestSelectJoinsInBulk(t *testing.T) {
	db, store := mockedDB(t)
	sales := selShop(t, db)
	selMany(t, sales, 3000, 1)
	store.ResetCalls()
	wantEqual(t, len(selected[selByCountry](t, sales.Where())), 2)
	wantCalls(t, store, "scan sales 1; get sel_buyers 2; get sel_regions 1")
}

func TestSelectOverManyRecordsDoesNotAllocateForEach(t *testing.T) {
	const records = 20_000
	db, err := mapper.Open(t.Context(), "mem:")
	ok(t, err)
	defer db.Close()
	sales := selShop(t, db)
	want := selMany(t, sales, records, 7)
	wantEqual(t, selected[selByKind](t, sales.Where()), want)
	ids := selected[struct{ ID int }](t, sales.Where())
	wantEqual(t, len(ids), records)
	for i, row := range ids {
		wantEqual(t, row.ID, i+1)
	}
	if n := testing.AllocsPerRun(2, func() { selected[selByKind](t, sales.Where()) }); n > records/20 {
		t.Fatalf("%v allocations for %d records", n, records)
	}
}

func BenchmarkSelectGroups(b *testing.B) {
	db, err := mapper.Open(b.Context(), "bolt:"+b.TempDir()+"/db")
	ok(b, err)
	defer db.Close()
	sales := selShop(b, db)
	selMany(b, sales, 100_000, 1000)
	for b.Loop() {
		selected[selByKind](b, sales.Where())
	}
}
