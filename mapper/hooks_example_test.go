package mapper_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/kvmap/kvmap/mapper"
)

func ExampleCollection_OnWrite() {
	ctx := context.Background()
	db, products := qOpenShop(ctx)
	defer db.Close()

	errInStock := errors.New("it is still in stock")
	products.OnWrite(func(_ context.Context, old, next *qProduct) error {
		if next == nil && old.Stock > 0 {
			return errInStock
		}
		return nil
	})
	fmt.Println(products.Put(ctx, &qProduct{Name: "rooibos", Stock: 3}))
	fmt.Println(errors.Is(products.Delete(ctx, "rooibos"), errInStock))
	// Output:
	// <nil>
	// true
}

func ExampleAfterCommit() {
	ctx := context.Background()
	db, products := qOpenShop(ctx)
	defer db.Close()

	err := db.Update(ctx, func(ctx context.Context) error {
		mapper.AfterCommit(ctx, func() { fmt.Println("announce rooibos") })
		fmt.Println("put rooibos")
		return products.Put(ctx, &qProduct{Name: "rooibos"})
	})
	fmt.Println(err)
	// Output:
	// put rooibos
	// announce rooibos
	// <nil>
}

func ExampleDetach() {
	ctx := context.Background()
	db, products := qOpenShop(ctx)
	defer db.Close()

	err := db.Update(ctx, func(ctx context.Context) error {
		if err := products.Put(mapper.Detach(ctx), &qProduct{Name: "rooibos"}); err != nil {
			return err
		}
		return errors.New("the transaction fails")
	})
	fmt.Println(err)
	fmt.Println(products.Where(mapper.Eq("Name", "rooibos")).Exists(ctx))
	// Output:
	// the transaction fails
	// true <nil>
}
