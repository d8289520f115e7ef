package redis_test

import (
	"context"
	"fmt"
	"log"

	"github.com/redis/rueidis"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/redis"
)

// A misspelt parameter is an error, and no error shows the password.
func ExampleOpen() {
	_, err := redis.Open(context.Background(), "redis://:secret@localhost?namespce=shop", stores.Options{})
	fmt.Println(err)
	// Output: the store's URL has the unknown parameter "namespce": it takes namespace, durability, tls, tls_ca, tls_cert, tls_key, master_set, sentinel_username, sentinel_password
}

// A store can share the client that the application already has.
func ExampleNew() {
	client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{"localhost:6379"}})
	if err != nil {
		log.Fatal(err)
	}
	store, err := redis.New(context.Background(), client, redis.Config{Namespace: "shop"})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	defer store.Close()
	fmt.Println(store.Spaces(context.Background()))
}
