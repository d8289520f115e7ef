package etcd_test

import (
	"context"
	"fmt"
	"log"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/etcd"
)

// A URL lists the cluster's members, and gives the namespace as a parameter.
func ExampleOpen() {
	_, err := etcd.Open(context.Background(), "etcd://localhost:2379,localhost:22379/shop", stores.Options{})
	fmt.Println(err)
	// Output: an etcd URL has no path: use the parameter namespace
}

// A store can share the client that the application already has.
func ExampleNew() {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{"localhost:2379"}})
	if err != nil {
		log.Fatal(err)
	}
	store, err := etcd.New(context.Background(), client, etcd.Config{Namespace: "shop"})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	defer store.Close()
	fmt.Println(store.Count(context.Background(), stores.Range{Space: "users"}))
}
