package vold_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"os/signal"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/vold"
)

func Example() {
	ctx := context.Background()
	db, err := mapper.Open(ctx, "mem:")
	if err != nil {
		log.Fatal(err)
	}
	handler, err := vold.New(ctx, db, vold.Config{})
	if err != nil {
		log.Fatal(err)
	}
	server := httptest.NewServer(handler)

	key := vold.Key{Scope: "/prod/", Type: "http", Name: "shop"}
	for _, host := range []string{"web1", "web2"} {
		client := vold.Client{URL: server.URL, Source: host}
		if err := client.Put(ctx, vold.Entry{Key: key, Values: []string{host + ":8443"}}); err != nil {
			log.Fatal(err)
		}
	}

	// Nothing is in /prod/eu/, so its parent answers.
	client := vold.Client{URL: server.URL}
	fmt.Println(client.Get(ctx, vold.Key{Scope: "/prod/eu/", Type: "http", Name: "sh..."}))

	server.Close()
	if err := db.Close(); err != nil {
		log.Fatal(err)
	}
	// Output: [{{/prod/ http shop} [web1:8443 web2:8443]}] <nil>
}

// This program stays in the directory until it is interrupted.
func ExampleClient_Keep() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	client := vold.Client{URL: "http://localhost:8080", Source: "web1"}
	shop := vold.Entry{Key: vold.Key{Scope: "/prod/", Type: "http", Name: "shop"}, Values: []string{"web1:8443"}}
	if err := client.Keep(ctx, shop); err != nil {
		log.Print(err)
	}
}
