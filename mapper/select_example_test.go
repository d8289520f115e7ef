package mapper_test

import (
	"context"
	"fmt"

	"github.com/kvmap/kvmap/mapper"
)

func ExampleSelect() {
	ctx := context.Background()
	db, products := qOpenShop(ctx)
	defer db.Close()

	type Shelf struct {
		Kind     string
		Products int `kv:"count"`
		Stock    int `kv:"sum=Stock"`
		Cheapest int `kv:"min=Price"`
	}
	shelves, err := mapper.Select[Shelf](ctx, products.Where())
	if err != nil {
		fmt.Println(err)
		return
	}
	for _, shelf := range shelves {
		fmt.Printf("%+v\n", shelf)
	}
	// Output:
	// {Kind:coffee Products:1 Stock:0 Cheapest:7}
	// {Kind:tea Products:3 Stock:7 Cheapest:4}
}
