package mapper_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/kvmap/kvmap/mapper"
)

func ExampleCollection_Scope() {
	type Invoice struct {
		_      struct{} `kv:"entity=invoices,index=Tenant+Cents"`
		ID     int64    `kv:"key"`
		Tenant string
		Cents  int
	}

	ctx := context.Background()
	db, err := mapper.Open(ctx, "mem:")
	if err != nil {
		panic(err)
	}
	defer db.Close()
	invoices, err := mapper.Register[Invoice, int64](ctx, db)
	if err != nil {
		panic(err)
	}
	err = invoices.Put(ctx, &Invoice{ID: 1, Tenant: "acme", Cents: 500}, &Invoice{ID: 2, Tenant: "globex", Cents: 900})
	if err != nil {
		panic(err)
	}

	acme := invoices.Scope(mapper.Eq("Tenant", "acme"))
	fmt.Println(acme.Where(mapper.Gt("Cents", 100)).Count(ctx))

	_, err = acme.Get(ctx, 2)
	fmt.Println(errors.Is(err, mapper.ErrNotFound))

	err = acme.Put(ctx, &Invoice{ID: 2, Tenant: "acme"})
	fmt.Println(errors.Is(err, mapper.ErrConstraint))
	// Output:
	// 1 <nil>
	// true
	// true
}
