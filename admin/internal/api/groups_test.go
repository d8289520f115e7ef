package api

import (
	"math"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/shopspring/decimal"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

type sale struct {
	_      struct{} `kv:"entity=sales"`
	ID     int      `kv:"key,auto"`
	Shop   *string
	At     time.Time
	Price  decimal.Decimal
	Units  int64
	Weight float64
}

// bars returns "text value" for each bar, and checks that its conditions select its records.
func bars(c *client, entity string, params ...string) (all []string, _ chart) {
	c.t.Helper()
	result := get[chart](c, "groups", append(params, "entity", entity)...)
	for _, b := range result.Groups {
		selection := []string{"entity", entity}
		for _, where := range b.Where {
			selection = append(selection, "where", where)
		}
		equal(c.t, int64(get[count](c, "count", selection...).Count), b.Count)
		text := "nil"
		if b.Text != nil {
			text = *b.Text
		}
		all = append(all, text+" "+b.Value)
	}
	return all, result
}

func TestGroupsAreExactWithTheRestApart(t *testing.T) {
	db := onStore(t, mock.NewStore())
	register[sale, int](t, db,
		&sale{Shop: new("a"), Price: decimal.New(10, -2), Units: math.MaxInt64, Weight: 0.5},
		&sale{Shop: new("a"), Price: decimal.New(20, -2), Units: math.MaxInt64, Weight: 1},
		&sale{Shop: new("null"), Price: decimal.New(900, -2), Units: 1, Weight: math.NaN()},
		&sale{Price: decimal.New(-5, -1), Units: 2, Weight: 2},
	)
	c := serve(t, db, false)
	got, result := bars(c, "sales", "by", "Shop", "sum", "Price", "top", "1")
	equal(t, got, []string{"null 9.00"})
	equal(t, result.Rest, &subtotal{Groups: 2, Count: 3, Value: "-0.20"})
	equal(t, result.Total, subtotal{Groups: 3, Count: 4, Value: "8.80"})

	got, result = bars(c, "sales", "by", "Shop", "sum", "Units")
	equal(t, got, []string{"a 18446744073709551614", "nil 2", "null 1"})
	equal(t, result.Total.Value, "18446744073709551617")
	equal(t, result.Rest, nil)

	got, result = bars(c, "sales", "by", "Shop", "sum", "Weight")
	equal(t, got, []string{"nil 2", "a 1.5", "null NaN"})
	equal(t, result.Total.Value, "NaN")
}

func TestGroupsCrossReferences(t *testing.T) {
	onEachStore(t, func(t *testing.T, db *mapper.DB) {
		s := newShop(t, db)
		s.keepWriting(t)
		got, _ := bars(s.client, "orders", "by", "Customer.Country")
		equal(t, got, []string{"Peru 60", "Chile 20", "Kenya 20"})
		equal(t, get[chart](s.client, "groups", "entity", "orders", "by", "CustomerID").Groups[1].Label, "Customer 2")
		equal(t, get[chart](s.client, "groups", "entity", "orders", "by", "Status", "where", "ID<=7").Total.Count, 7)
	})
}

func TestTimesAreGroupedByTheDaysOfAZone(t *testing.T) {
	db := onStore(t, mock.NewStore())
	sales := register[sale, int](t, db, &sale{})
	// In São Paulo, 15 October 2017 began at 01:00, which is 03:00 in UTC.
	for _, text := range []string{"2017-10-15T02:59:59Z", "2017-10-15T03:00:00Z", "2017-10-16T01:00:00Z", "2018-01-01T01:00:00Z"} {
		when, err := time.Parse(time.RFC3339, text)
		check(t, err)
		check(t, sales.Put(t.Context(), &sale{At: when}))
	}
	c := serve(t, db, false)
	const unset = "0001-01-01T00:00:00Z 1"
	got, _ := bars(c, "sales", "by", "At", "period", "day", "zone", "America/Sao_Paulo")
	equal(t, got, []string{unset, "2017-10-14 1", "2017-10-15 2", "2017-12-31 1"})
	got, _ = bars(c, "sales", "by", "At", "period", "year", "zone", "America/Sao_Paulo")
	equal(t, got, []string{unset, "2017 4"})
	got, result := bars(c, "sales", "by", "At", "period", "month", "top", "2")
	equal(t, got, []string{"2017-10 3", "2018-01 1"})
	equal(t, result.Rest.Count, 1)
}

func TestTooManyGroupsAreRefused(t *testing.T) {
	type point struct {
		_  struct{} `kv:"entity=points"`
		ID int64    `kv:"key,auto"`
	}
	db := onStore(t, mock.NewStore())
	fill(t, register[point, int64](t, db), maxGroups+1, func(int) *point { return new(point) })
	contains(t, serve(t, db, false).getFails("too_large", "groups", "entity", "points", "by", "ID").Message, "100000")
}
