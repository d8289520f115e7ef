package types_test

import (
	"context"
	"fmt"
	"log"

	"github.com/kvmap/kvmap/mapper"
)

func Example_searchBox() {
	type Recipe struct {
		_     struct{} `kv:"entity=recipes"`
		ID    int64    `kv:"key,auto"`
		Title string   `kv:"words"`
	}

	ctx := context.Background()
	db, err := mapper.Open(ctx, "mem:")
	if err != nil {
		log.Fatal(err)
	}
	recipes, err := mapper.Register[Recipe, int64](ctx, db)
	if err != nil {
		log.Fatal(err)
	}
	if err := recipes.Insert(ctx, &Recipe{Title: "Crème brûlée"}, &Recipe{Title: "Crème caramel"}); err != nil {
		log.Fatal(err)
	}

	typed := "creme bru"
	found, err := recipes.Where(mapper.Match("Title", typed+"*")).Limit(20).List(ctx) // Crème brûlée
	if err != nil {
		log.Fatal(err)
	}
	for _, recipe := range found {
		fmt.Println(recipe.Title)
	}
	if err := db.Close(); err != nil {
		log.Fatal(err)
	}
	// Output: Crème brûlée
}
