package levelstore_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/kvmap/kvmap/mapper"

	_ "example.com/levelstore"
)

type User struct {
	_    struct{} `kv:"entity=users"`
	ID   int64    `kv:"key,auto"`
	Name string   `kv:"unique"`
	City string   `kv:"index"`
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Importing the driver is all that a program needs to use its URL.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "levelstore")
	check(err)
	defer os.RemoveAll(dir)

	db, err := mapper.Open(ctx, "leveldb:"+dir)
	check(err)
	defer db.Close()
	users, err := mapper.Register[User, int64](ctx, db)
	check(err)

	check(users.Insert(ctx, &User{Name: "Ada", City: "Prague"}, &User{Name: "Kim", City: "Seoul"}))
	found, err := users.Where(mapper.Eq("City", "Seoul")).First(ctx)
	check(err)
	fmt.Println(found.ID, found.Name)
	// Output: 2 Kim
}
