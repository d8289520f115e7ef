package migrate_test

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
)

func Example() {
	type ItemV1 struct {
		_     struct{} `kv:"entity=items"`
		Name  string   `kv:"key"`
		Price float64
	}
	type Item struct {
		_     struct{} `kv:"entity=items"`
		Name  string   `kv:"key"`
		Cents int64
	}
	steps := []migrate.Step{{Name: "prices in cents", Run: func(ctx context.Context, m *migrate.Migration) error {
		return migrate.Transform(ctx, m, func(old *ItemV1, next *Item) error {
			next.Cents = int64(math.Round(old.Price * 100))
			return nil
		})
	}}}
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}

	ctx := context.Background()
	db, err := mapper.Open(ctx, "mem:")
	check(err)
	before, err := mapper.Register[ItemV1, string](ctx, db)
	check(err)
	check(before.Put(ctx, &ItemV1{Name: "tea", Price: 4.35}))

	check(migrate.Run(ctx, db, steps))
	items, err := mapper.Register[Item, string](ctx, db)
	check(err)
	tea, err := items.Get(ctx, "tea")
	check(err)
	fmt.Println(tea.Name, tea.Cents)
	check(db.Close())
	// Output: tea 435
}
