package mapper_test

import (
	"context"
	"fmt"

	"github.com/kvmap/kvmap/mapper"
)

func ExampleQuery_Exists() {
	ctx := context.Background()
	db, products := qOpenShop(ctx)
	defer db.Close()

	fmt.Println(products.Where(mapper.Eq("Kind", "tea")).Exists(ctx))
	fmt.Println(products.Where(mapper.Eq("Kind", "cocoa")).Exists(ctx))
	// Output:
	// true <nil>
	// false <nil>
}

func ExampleQuery_Update() {
	ctx := context.Background()
	db, products := qOpenShop(ctx)
	defer db.Close()

	cheap := products.Where(mapper.Eq("Kind", "tea"), mapper.Lt("Price", 8))
	fmt.Println(cheap.Update(ctx, func(p *qProduct) error {
		p.Price += 2
		return nil
	}))
	fmt.Println(cheap.Count(ctx))
	// Output:
	// 2 <nil>
	// 1 <nil>
}

func ExampleCollection_Upsert() {
	ctx := context.Background()
	db, products := qOpenShop(ctx)
	defer db.Close()

	for _, name := range []string{"assam", "rooibos"} {
		p, err := products.Upsert(ctx, name, func(p *qProduct) error {
			p.Stock += 10
			return nil
		})
		if err != nil {
			fmt.Println(err)
			return
		}
		fmt.Println(p.Name, p.Stock)
	}
	// Output:
	// assam 12
	// rooibos 10
}

func ExampleQuery_With() {
	type Review struct {
		_           struct{} `kv:"entity=reviews"`
		ID          int      `kv:"key"`
		Stars       int
		ProductName string    `kv:"ref=products"`
		Product     *qProduct `kv:"join=ProductName"`
	}
	ctx := context.Background()
	db, _ := qOpenShop(ctx)
	defer db.Close()

	reviews, err := mapper.Register[Review, int](ctx, db)
	if err != nil {
		fmt.Println(err)
		return
	}
	if err := reviews.Put(ctx, &Review{ID: 1, Stars: 5, ProductName: "oolong"}); err != nil {
		fmt.Println(err)
		return
	}
	best, err := reviews.Where(mapper.Eq("Stars", 5)).With("Product").First(ctx)
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(best.Product.Name, best.Product.Price)
	// Output: oolong 9
}
