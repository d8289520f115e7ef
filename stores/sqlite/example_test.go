package sqlite_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/sqlite"
)

// A store can live in the database that the application already has.
func ExampleNew() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	db, err := sql.Open("sqlite", filepath.Join(dir, "app.db"))
	if err != nil {
		log.Fatal(err)
	}
	store, err := sqlite.New(ctx, db, sqlite.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	defer db.Close()
	defer store.Close()

	fmt.Println(store.Commit(ctx, &stores.Batch{
		Writes: []stores.Write{{Space: "users", Key: []byte("ada"), Value: []byte("Prague")}},
	}))
	var city string
	err = db.QueryRow(`SELECT value FROM "kvmap_default.users"`).Scan(&city)
	fmt.Println(city, err)
	// Output:
	// <nil>
	// Prague <nil>
}
