// Readme is the program that the README begins with. It writes app.db.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/kvmap/kvmap/lazy"
	"github.com/kvmap/kvmap/mapper"
)

type User struct {
	_           struct{}           `kv:"entity=users"`
	ID          int64              `kv:"key,auto"`
	Email       string             `kv:"unique"`
	City        string             `kv:"index"`
	AddressKeys []int64            `kv:"ref=addresses"`
	Addresses   lazy.Many[Address] `kv:"join=AddressKeys"`
}

type Address struct {
	_      struct{} `kv:"entity=addresses,codec=json"`
	ID     int64    `kv:"key,auto"`
	Street string
}

func main() {
	ctx := context.Background()
	db, err := mapper.Open(ctx, "app.db") // a bbolt file, or a URL such as postgres://…
	check(err)
	defer db.Close()
	users, err := mapper.Register[User, int64](ctx, db)
	check(err)

	ada := &User{Email: "ada@example.com", City: "Prague"}
	ada.Addresses.Set([]*Address{{Street: "Na Kampě 1"}})
	err = users.Saving("Addresses").Put(ctx, ada) // saves the address, fills ID and AddressKeys
	if !errors.Is(err, mapper.ErrExists) {        // on a second run, the e-mail address is taken
		check(err)
	}

	found, err := users.Where(mapper.Eq("City", "Prague")).Limit(20).List(ctx)
	check(err)
	for _, u := range found {
		addresses, err := u.Addresses.Get(ctx) // the first call fetches them for all 20, in one bulk get
		check(err)
		fmt.Println(u.ID, u.Email, addresses[0].Street)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
