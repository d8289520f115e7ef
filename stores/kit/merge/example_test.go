package merge_test

import (
	"context"
	"fmt"
	"log"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/merge"
)

func Example() {
	server := map[string]string{"ada": "Prague", "kim": "Seoul"}
	getter := merge.New(func(_ context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
		fmt.Println("one request for", len(keys), "keys")
		for i, key := range keys {
			value, found := server[string(key.Bytes)]
			if !found {
				continue
			}
			if err := visit(i, stores.Entry{Key: key.Bytes, Value: []byte(value)}); err != nil {
				return err
			}
		}
		return nil
	})

	// The store's Get.
	ada := stores.Key{Space: "users", Bytes: []byte("ada")}
	kim := stores.Key{Space: "users", Bytes: []byte("kim")}
	cities := make([]string, 3)
	err := getter.Get(context.Background(), []stores.Key{ada, kim, ada}, func(i int, e stores.Entry) error {
		cities[i] = string(e.Value)
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(cities)

	// The store's Close.
	getter.Wait()
	// Output:
	// one request for 2 keys
	// [Prague Seoul Prague]
}
