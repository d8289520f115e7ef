package remote_test

import (
	"context"
	"fmt"
	"log"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/check"
	"github.com/kvmap/kvmap/stores/kit/remote"
	"github.com/kvmap/kvmap/stores/memory"
)

// sortedKeys is an engine that returns two keys to a request, and scans forwards only.
type sortedKeys []string

func (keys sortedKeys) Pages(_ context.Context, ranges []stores.Range) ([]remote.Page, error) {
	r := ranges[0]
	fmt.Printf("request from %q\n", r.Start)
	var page remote.Page
	for _, key := range keys {
		if !stores.Within([]byte(key), r.Start, r.End) {
			continue
		}
		if len(page.Entries) == min(r.Limit, 2) {
			page.More = true
			break
		}
		page.Entries = append(page.Entries, stores.Entry{Key: []byte(key)})
	}
	return []remote.Page{page}, nil
}

func (sortedKeys) Include(stamp *stores.Stamp, e *stores.Entry) { check.Include(stamp, e) }

func ExampleScan() {
	engine := sortedKeys{"ada", "bob", "eve", "kim", "zoe"}
	ranges := []stores.Range{{Space: "users", Start: []byte("b"), Limit: 3}}
	scanned, err := remote.Scan(context.Background(), engine, ranges, func(_ int, e stores.Entry) (bool, error) {
		fmt.Printf("%s\n", e.Key)
		return true, nil
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("resume after %s\n", scanned[0].Resume)
	// Output:
	// request from "b"
	// bob
	// eve
	// request from "eve\x00"
	// kim
	// resume after kim
}

func ExampleCursor() {
	cursor := remote.NewCursor(stores.Range{Space: "users", Limit: 2})
	cursor.Visited([]byte("ada"), true)
	fmt.Printf("the next page starts at %q\n", cursor.Page(100).Start)
	cursor.Visited([]byte("bob"), true)
	fmt.Printf("done: %v, resume after %s\n", cursor.Done, cursor.Resumption())
	// Output:
	// the next page starts at "ada\x00"
	// done: true, resume after bob
}

func ExampleGuard() {
	ctx := context.Background()
	engine := memory.New() // stands for the driver's own type
	store := remote.Guard(engine, stores.Options{ReadOnly: true})

	fmt.Println(store.DropSpace(ctx, "users"))
	if err := store.Close(); err != nil {
		log.Fatal(err)
	}
	_, err := store.Spaces(ctx)
	fmt.Println(err)
	// Output:
	// the store was opened read-only
	// the store is closed
}

func ExampleParseURL() {
	u, err := remote.ParseURL("mine://app:secret@one,two:7001/0?namespace=shop&pool=8", "7000", "pool")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(u.User, u.Addrs, u.Path, u.Namespace, u.Params.Get("pool"))

	_, err = remote.ParseURL("mine://app:secret@one?namespace=", "7000")
	fmt.Println(err)
	// Output:
	// app [one:7000 two:7001] 0 shop 8
	// the store's URL must give one value for namespace
}
