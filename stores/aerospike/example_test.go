package aerospike_test

import (
	"context"
	"fmt"
	"log"

	as "github.com/aerospike/aerospike-client-go/v8"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/aerospike"
)

// A digest is the one that the server logs, and that other clients compute.
func ExampleDigestOf() {
	fmt.Println(aerospike.DigestOf("testset", "key1"))
	// Output: bf6c1d13e7cd10c5bd022d27e7df170c0bccd6e1
}

// The log names a hot key by its digest alone.
func ExampleRecoverKey() {
	ctx := context.Background()
	store, err := aerospike.Open(ctx, "aerospike://localhost/shop", stores.Options{ReadOnly: true})
	if err != nil {
		log.Fatal(err)
	}
	digest, err := aerospike.ParseDigest("bf6c1d13e7cd10c5bd022d27e7df170c0bccd6e1")
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
	key, err := aerospike.RecoverKey(ctx, store, digest)
	fmt.Println(key.Set, key.Native, err)
}

// A store can share the client that the application already has.
func ExampleNew() {
	client, connectErr := as.NewClient("localhost", 3000)
	if connectErr != nil {
		log.Fatal(connectErr)
	}
	store, err := aerospike.New(context.Background(), client, aerospike.Config{Namespace: "shop", Relaxed: true})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	defer store.Close()
	fmt.Println(store.Count(context.Background(), stores.Range{Space: "users"}))
}
