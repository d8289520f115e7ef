// Quickstart saves users with their addresses in a bbolt file, opens it again,
// and reads them through an eager join, a lazy join and the cache.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/kvmap/kvmap/lazy"
	"github.com/kvmap/kvmap/mapper"
)

// User holds the keys of its addresses. The addresses themselves are not part
// of its record.
type User struct {
	_           struct{}           `kv:"entity=users"`
	ID          int64              `kv:"key,auto"`
	Email       string             `kv:"unique"`
	City        string             `kv:"index"`
	AddressKeys []int64            `kv:"ref=addresses"`
	Addresses   lazy.Many[Address] `kv:"join=AddressKeys"`
}

// Address is an entity of its own, stored as JSON.
type Address struct {
	_      struct{} `kv:"entity=addresses,codec=json"`
	ID     int64    `kv:"key,auto"`
	Street string
}

func main() {
	path := flag.String("store", "quickstart.db", "the bbolt file")
	flag.Parse()
	if err := run(context.Background(), os.Stdout, *path); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, path string) error {
	if err := save(ctx, out, path); err != nil {
		return err
	}
	db, err := mapper.Open(ctx, path, mapper.Cache(16<<20, 0))
	if err != nil {
		return err
	}
	defer db.Close()
	users, err := mapper.Register[User, int64](ctx, db)
	if err != nil {
		return err
	}
	if err := joinEagerly(ctx, out, users); err != nil {
		return err
	}
	if err := joinLazily(ctx, out, users); err != nil {
		return err
	}
	return readTwice(ctx, out, db, users)
}

func newUser(email, city string, streets ...string) *User {
	var addresses []*Address
	for _, street := range streets {
		addresses = append(addresses, &Address{Street: street})
	}
	u := &User{Email: email, City: city}
	u.Addresses.Set(addresses)
	return u
}

func save(ctx context.Context, out io.Writer, path string) (err error) {
	db, err := mapper.Open(ctx, path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	users, err := mapper.Register[User, int64](ctx, db)
	if err != nil {
		return err
	}
	// One commit writes the users and their addresses, and fills in all the keys.
	err = users.Saving("Addresses").Put(ctx,
		newUser("ada@example.com", "Prague", "Na Kampě 1", "Celetná 12"),
		newUser("grace@example.com", "Prague", "Karlova 8"),
		newUser("alan@example.com", "Brno", "Veveří 95"),
	)
	if errors.Is(err, mapper.ErrExists) { // Email is unique
		fmt.Fprintln(out, "The users are in", path, "already.")
		return nil
	}
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "Saved 3 users in", path+".")
	return nil
}

func joinEagerly(ctx context.Context, out io.Writer, users *mapper.Collection[User, int64]) error {
	fmt.Fprintln(out, "\nEveryone, with an eager join:")
	all, err := users.With("Addresses").Where().List(ctx)
	if err != nil {
		return err
	}
	for _, u := range all {
		show(out, u, u.Addresses.Peek()) // With has loaded them
	}
	return nil
}

func joinLazily(ctx context.Context, out io.Writer, users *mapper.Collection[User, int64]) error {
	fmt.Fprintln(out, "\nThose in Prague, with a lazy join:")
	found, err := users.Where(mapper.Eq("City", "Prague")).List(ctx)
	if err != nil {
		return err
	}
	for _, u := range found {
		addresses, err := u.Addresses.Get(ctx) // the first call fetches them for all
		if err != nil {
			return err
		}
		show(out, u, addresses)
	}
	return nil
}

func readTwice(ctx context.Context, out io.Writer, db *mapper.DB, users *mapper.Collection[User, int64]) error {
	fmt.Fprintln(out, "\nUser 3 twice, through the cache:")
	for range 2 {
		before := db.CacheStats()
		u, err := users.With("Addresses").Get(ctx, 3)
		if err != nil {
			return err
		}
		after := db.CacheStats()
		show(out, u, u.Addresses.Peek())
		fmt.Fprintf(out, "    cache hits: %d, misses: %d\n", after.Hits-before.Hits, after.Misses-before.Misses)
	}
	return nil
}

func show(out io.Writer, u *User, addresses []*Address) {
	fmt.Fprintf(out, "  %d %s, %s:", u.ID, u.Email, u.City)
	for _, a := range addresses {
		fmt.Fprintf(out, " [%s]", a.Street)
	}
	fmt.Fprintln(out)
}
