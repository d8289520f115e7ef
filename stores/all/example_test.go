package all_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/mapper"
	_ "github.com/kvmap/kvmap/stores/all"
)

// With every driver imported, the URL alone chooses the store.
func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	for _, url := range []string{"mem:", dir + "/app.db", "pebble:" + dir + "/app", "sqlite:" + dir + "/app.sqlite"} {
		fmt.Println(visit(context.Background(), url))
	}
	// Output:
	// 1 <nil>
	// 1 <nil>
	// 1 <nil>
	// 1 <nil>
}

func visit(ctx context.Context, url string) (int64, error) {
	db, err := mapper.Open(ctx, url)
	if err != nil {
		return 0, err
	}
	defer db.Close()
	visits, err := kv.OpenCounters(ctx, db, "visits")
	if err != nil {
		return 0, err
	}
	return visits.Add(ctx, "home", 1)
}
