package bolt_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/bolt"
)

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)

	store, err := bolt.Open(ctx, filepath.Join(dir, "app.db"), stores.Options{})
	if err != nil {
		panic(err)
	}
	defer store.Close()

	claim := &stores.Batch{
		Checks: []stores.Check{{Kind: stores.Absent, Space: "names", Key: []byte("ada")}},
		Writes: []stores.Write{{Space: "names", Key: []byte("ada")}},
	}
	fmt.Println(store.Commit(ctx, claim))
	fmt.Println(store.Commit(ctx, claim))
	// Output:
	// <nil>
	// check 0 of the commit failed
}
