package memory_test

import (
	"context"
	"fmt"
	"log"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/memory"
)

func Example() {
	ctx := context.Background()
	store := memory.New()

	err := store.Commit(ctx, &stores.Batch{Writes: []stores.Write{
		{Space: "cities", Key: []byte("prg"), Value: []byte("Prague")},
		{Space: "cities", Key: []byte("brq"), Value: []byte("Brno")},
	}})
	if err != nil {
		log.Fatal(err)
	}
	_, err = store.Scan(ctx, []stores.Range{{Space: "cities"}}, func(_ int, e stores.Entry) (bool, error) {
		fmt.Printf("%s: %s\n", e.Key, e.Value)
		return true, nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// brq: Brno
	// prg: Prague
}
