// This example keeps users and addresses on a Redis or Valkey Cluster, and joins
// them. It takes the URL of any node:
//
//	go run ./examples/cluster 'redis://localhost:7000?namespace=example&durability=relaxed'
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/kvmap/kvmap/mapper"
	_ "github.com/kvmap/kvmap/stores/redis"
)

// User has its email for a key, since an unordered store has no unique index.
type User struct {
	_           struct{} `kv:"entity=users"`
	Email       string   `kv:"key"`
	Name        string
	AddressKeys []int64    `kv:"ref=addresses"`
	Addresses   []*Address `kv:"join=AddressKeys"`
}

// Address is stored on the shard of its own key, which may not be its user's.
type Address struct {
	_    struct{} `kv:"entity=addresses"`
	ID   int64    `kv:"key,auto"`
	City string
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: cluster 'redis://HOST:PORT?namespace=example&durability=relaxed'")
	}
	if err := run(context.Background(), os.Args[1], os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, url string, out io.Writer) (err error) {
	db, err := mapper.Open(ctx, url)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()

	users, err := mapper.Register[User, string](ctx, db)
	if err != nil {
		return err
	}
	// Each record is written on its own, addresses before their user.
	err = users.Saving("Addresses").Put(ctx,
		&User{Email: "ada@example.com", Name: "Ada", Addresses: []*Address{{City: "Prague"}, {City: "London"}}},
		&User{Email: "bob@example.com", Name: "Bob", Addresses: []*Address{{City: "Brno"}}},
		&User{Email: "eva@example.com", Name: "Eva", Addresses: []*Address{{City: "Oslo"}, {City: "Lima"}}},
	)
	if err != nil {
		return err
	}

	// One request to each shard brings the users, and one more their addresses.
	found, err := users.With("Addresses").GetMany(ctx, []string{"ada@example.com", "eva@example.com"})
	if err != nil {
		return err
	}
	show(out, "by key", found)

	// A query scans every shard.
	found, err = users.With("Addresses").Where(mapper.Prefix("Name", "B")).List(ctx)
	if err != nil {
		return err
	}
	show(out, "by scan", found)
	return nil
}

func show(out io.Writer, how string, users []*User) {
	for _, u := range users {
		for _, a := range u.Addresses {
			fmt.Fprintf(out, "%s: %s in %s\n", how, u.Name, a.City)
		}
	}
}
