package main

import (
	"context"
	"errors"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/shopspring/decimal"

	"github.com/kvmap/kvmap/mapper"
)

type region struct {
	_    struct{} `kv:"entity=regions"`
	ID   int      `kv:"key"`
	Name string
}

type customer struct {
	_        struct{} `kv:"entity=customers"`
	ID       int      `kv:"key"`
	Name     string   `kv:"fold"`
	Country  string
	RegionID int `kv:"ref=regions"`
}

type card struct {
	_       struct{} `kv:"entity=cards"`
	ID      int      `kv:"key"`
	OwnerID int      `kv:"ref=customers,unique"`
	Level   string
}

type order struct {
	_          struct{} `kv:"entity=orders"`
	ID         int      `kv:"key"`
	CustomerID int      `kv:"ref=customers,index"`
	Total      decimal.Decimal
	Items      *int8
	Note       string `kv:"words"`
	Labels     map[string]string
	RegionIDs  []int `kv:"ref=regions"`
}

func TestScriptsOnReports(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:  "testdata/reports",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "shop": seedShop},
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, "KVMAP_STORE=app.db", "GORACE=atexit_sleep_ms=0")
			return nil
		},
	})
}

// shop URL fills a store with customers and orders, of which one has no customer.
func seedShop(ts *testscript.TestScript, _ bool, args []string) {
	db, err := mapper.Open(context.Background(), storeURL(ts, args[0]))
	ts.Check(err)
	money := decimal.RequireFromString
	ts.Check(errors.Join(
		fill[region, int](db, []*region{{ID: 1, Name: "North"}, {ID: 2, Name: "South"}}),
		fill[customer, int](db, []*customer{
			{ID: 1, Name: "ada", Country: "Chile", RegionID: 1},
			{ID: 2, Name: "Bob", Country: "Peru", RegionID: 2},
			{ID: 3, Name: "Cyd", Country: "Trinidad and Tobago"},
		}),
		fill[card, int](db, []*card{{ID: 1, OwnerID: 2, Level: "gold"}}),
		fill[order, int](db, []*order{
			{ID: 1, CustomerID: 1, Total: money("20.10"), Items: new(int8(100)), Note: "Red fox", Labels: map[string]string{"channel": "web"}},
			{ID: 2, CustomerID: 1, Total: money("10.20"), Items: new(int8(101)), Note: "red hen", RegionIDs: []int{1, 2}},
			{ID: 3, CustomerID: 2, Total: money("40.00"), Note: "fox"},
			{ID: 4, Total: money("5.00"), Items: new(int8(3)), Labels: map[string]string{"channel": "shop"}},
		}),
		db.Close(),
	))
}
