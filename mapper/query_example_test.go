package mapper_test

import (
	"context"
	"fmt"
	"log"

	"github.com/kvmap/kvmap/mapper"
)

type qProduct struct {
	_     struct{} `kv:"entity=products,index=Kind+Price"`
	Name  string   `kv:"key"`
	Kind  string
	Price int
	Stock int
}

func qOpenShop(ctx context.Context) (*mapper.DB, *mapper.Collection[qProduct, string]) {
	db, err := mapper.Open(ctx, "mem:")
	if err != nil {
		log.Fatal(err)
	}
	products, err := mapper.Register[qProduct, string](ctx, db)
	if err != nil {
		log.Fatal(err)
	}
	err = products.Put(ctx,
		&qProduct{Name: "assam", Kind: "tea", Price: 4, Stock: 2},
		&qProduct{Name: "mocha", Kind: "coffee", Price: 7},
		&qProduct{Name: "oolong", Kind: "tea", Price: 9},
		&qProduct{Name: "sencha", Kind: "tea", Price: 6, Stock: 5})
	if err != nil {
		log.Fatal(err)
	}
	return db, products
}

func ExampleQuery() {
	ctx := context.Background()
	db, products := qOpenShop(ctx)
	defer db.Close()

	teas := products.Where(mapper.Eq("Kind", "tea"), mapper.Lt("Price", 8)).OrderBy("-Price")
	fmt.Println(teas.Explain())
	for tea, err := range teas.All(ctx) {
		if err != nil {
			fmt.Println(err)
			return
		}
		fmt.Println(tea.Name, tea.Price)
	}
	// Output:
	// products: scan index Kind+Price backwards (1 range)
	// sencha 6
	// assam 4
}

func ExampleQuery_Page() {
	ctx := context.Background()
	db, products := qOpenShop(ctx)
	defer db.Close()

	for cursor := ""; ; {
		page, next, err := products.Where().OrderBy("Price").Page(ctx, cursor, 3)
		if err != nil {
			fmt.Println(err)
			return
		}
		fmt.Println(len(page), "from", page[0].Name)
		cursor = next
		if cursor == "" {
			break
		}
	}
	// Output:
	// 3 from assam
	// 1 from oolong
}

func ExampleDB_Update() {
	ctx := context.Background()
	db, products := qOpenShop(ctx)
	defer db.Close()

	// The count still holds when the insert commits, whoever else is writing.
	addTea := func(name string) error {
		return db.Update(ctx, func(ctx context.Context) error {
			n, err := products.Where(mapper.Eq("Kind", "tea")).Count(ctx)
			if err != nil {
				return err
			}
			if n >= 4 {
				return fmt.Errorf("no room for %s", name)
			}
			return products.Insert(ctx, &qProduct{Name: name, Kind: "tea"})
		})
	}
	fmt.Println(addTea("rooibos"))
	fmt.Println(addTea("matcha"))
	// Output:
	// <nil>
	// no room for matcha
}
