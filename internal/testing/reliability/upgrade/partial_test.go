package upgrade_test

import (
	"strings"
	"testing"

	"github.com/shopspring/decimal"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

func TestTheValuesOfAPartialIndexAreConverted(t *testing.T) {
	type offer[V any] struct {
		_      struct{} `kv:"entity=offers"`
		ID     int      `kv:"key"`
		Name   string
		Price  V
		Prices []V
	}
	priced := func(price any) mapper.Cond {
		return mapper.And(mapper.Eq("Price", price), mapper.Contains("Prices", price))
	}
	ctx := t.Context()
	server := mock.NewStore()
	before := must(mapper.Register[offer[oldDecimal], int](ctx, connect(t, server.Reopen()), mapper.Index("Name", priced(old("3.50")))))(t)
	ok(t, before.Put(ctx, &offer[oldDecimal]{ID: 1, Price: old("3.500"), Prices: []oldDecimal{old("3.5")}}))

	where := priced(decimal.RequireFromString("3.50"))
	after := must(mapper.Register[offer[decimal.Decimal], int](ctx, connect(t, server.Reopen()), mapper.Index("Name", where)))(t)
	q := after.Where(where).OrderBy("Name")
	if n := must(q.Count(ctx))(t); n != 1 || !strings.Contains(q.Explain(), "index Name where") {
		t.Fatalf("counted %d, by %s", n, q.Explain())
	}
}
