package cache_test

import (
	"context"
	"fmt"
	"log"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/cache"
	"github.com/kvmap/kvmap/stores/memory"
)

func Example() {
	ctx := context.Background()
	store, err := cache.New(memory.New(), 64<<20, 0)
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()

	ada := stores.Write{Space: "users", Key: []byte("ada"), Value: []byte("Prague")}
	if err := store.Commit(ctx, &stores.Batch{Writes: []stores.Write{ada}}); err != nil {
		fmt.Println(err)
	}
	for range 2 {
		err := store.Get(ctx, []stores.Key{{Space: "users", Bytes: ada.Key}}, func(_ int, e stores.Entry) error {
			fmt.Printf("%s\n", e.Value)
			return nil
		})
		if err != nil {
			fmt.Println(err)
		}
	}
	fmt.Printf("%+v\n", store.Stats())
	// Output:
	// Prague
	// Prague
	// {Hits:1 Misses:1}
}
