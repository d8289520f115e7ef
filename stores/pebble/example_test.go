package pebble_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/pebble"
)

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)

	store, err := pebble.Open(ctx, filepath.Join(dir, "app"), stores.Options{})
	if err != nil {
		panic(err)
	}
	defer store.Close()

	var load stores.Batch
	for i := range 1000 {
		load.Writes = append(load.Writes, stores.Write{Space: "events", Key: fmt.Append(nil, i)})
	}
	if err := store.Commit(ctx, &load); err != nil {
		panic(err)
	}
	fmt.Println(store.Count(ctx, stores.Range{Space: "events"}))
	// Output: 1000 <nil>
}
