package stores_test

import (
	"context"
	"fmt"
	"log"

	"github.com/kvmap/kvmap/stores"
	_ "github.com/kvmap/kvmap/stores/memory"
)

// A commit is checks, then writes. This one inserts a key unless it is there.
func Example() {
	ctx := context.Background()
	store, err := stores.Open(ctx, "mem:", stores.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()

	insert := &stores.Batch{
		Checks: []stores.Check{{Kind: stores.Absent, Space: "users", Key: []byte("ada")}},
		Writes: []stores.Write{{Space: "users", Key: []byte("ada"), Value: []byte("Prague")}},
	}
	fmt.Println(store.Commit(ctx, insert))
	fmt.Println(store.Commit(ctx, insert))
	// Output:
	// <nil>
	// check 0 of the commit failed
}

func ExampleRange_Covered() {
	page := stores.Range{Space: "users", Start: []byte("a"), End: []byte("z"), Limit: 10, Stamp: true}
	scanned := stores.Scanned{Resume: []byte("kim")} // from Scan, which stopped at the limit

	check := page.Covered(scanned)
	fmt.Printf("checked: %q up to %q\n", check.Key, check.End)

	page.Resume = scanned.Resume
	start, end := page.Bounds()
	fmt.Printf("left: %q up to %q\n", start, end)
	// Output:
	// checked: "a" up to "kim\x00"
	// left: "kim\x00" up to "z"
}

func ExampleCapabilities_Admit() {
	caps := stores.Capabilities{MaxValue: 1024}
	fmt.Println(caps.Admit(&stores.Batch{
		Writes: []stores.Write{{Space: "photos", Key: []byte("ada"), Value: make([]byte, 2000)}},
	}))
	// Output: space photos: a value has 2000 bytes, and the store's limit is 1024
}
