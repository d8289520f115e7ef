package postgres_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/postgres"
)

// A store can share the pool that the application already has.
func ExampleNew() {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	store, err := postgres.New(ctx, pool, postgres.Config{Namespace: "shop"})
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()
	defer store.Close()

	// This creates the table kvmap_shop.users.
	fmt.Println(store.Commit(ctx, &stores.Batch{
		Writes: []stores.Write{{Space: "users", Key: []byte("ada"), Value: []byte("Prague")}},
	}))
}
