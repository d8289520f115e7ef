package types_test

import (
	"context"
	"fmt"
	"log"

	"github.com/shopspring/decimal"

	"github.com/kvmap/kvmap/mapper"
)

func Example_money() {
	type Invoice struct {
		_     struct{}        `kv:"entity=invoices"`
		ID    int64           `kv:"key,auto"`
		Total decimal.Decimal `kv:"index"`
	}

	ctx := context.Background()
	db, err := mapper.Open(ctx, "mem:")
	if err != nil {
		log.Fatal(err)
	}
	invoices, err := mapper.Register[Invoice, int64](ctx, db)
	if err != nil {
		log.Fatal(err)
	}
	for _, total := range []string{"12.00", "4.50", "8.25"} {
		if err := invoices.Insert(ctx, &Invoice{Total: decimal.RequireFromString(total)}); err != nil {
			log.Fatal(err)
		}
	}

	large, err := invoices.Where(mapper.Gt("Total", 4.5)).OrderBy("Total").List(ctx) // 8.25, 12.00
	if err != nil {
		log.Fatal(err)
	}
	for _, invoice := range large {
		fmt.Println(invoice.Total.StringFixed(2))
	}
	if err := db.Close(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 8.25
	// 12.00
}
