package mapper_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/kvmap/kvmap/lazy"
	"github.com/kvmap/kvmap/mapper"
)

func Example() {
	type Address struct {
		_      struct{} `kv:"entity=addresses"`
		ID     int64    `kv:"key,auto"`
		Street string
	}
	type User struct {
		_           struct{}           `kv:"entity=users"`
		ID          int64              `kv:"key,auto"`
		City        string             `kv:"index"`
		AddressKeys []int64            `kv:"ref=addresses"`
		Addresses   lazy.Many[Address] `kv:"join=AddressKeys"`
	}

	ctx := context.Background()
	db, err := mapper.Open(ctx, "mem:") // or the path of a file
	if err != nil {
		panic(err)
	}
	defer db.Close()
	users, err := mapper.Register[User, int64](ctx, db)
	if err != nil {
		panic(err)
	}

	ada := &User{City: "Prague"}
	ada.Addresses.Set([]*Address{{Street: "Na Kampě 1"}})
	if err := users.Saving("Addresses").Put(ctx, ada); err != nil {
		panic(err)
	}

	found, err := users.Where(mapper.Eq("City", "Prague")).First(ctx)
	if err != nil {
		panic(err)
	}
	addresses, err := found.Addresses.Get(ctx)
	if err != nil {
		panic(err)
	}
	fmt.Println(found.ID, found.AddressKeys, addresses[0].Street)
	// Output: 1 [1] Na Kampě 1
}

// Book and Author are the entities of the examples below.
type (
	Book struct {
		_        struct{} `kv:"entity=books"`
		Slug     string   `kv:"key"`
		Version  int      `kv:"version"`
		Stock    int
		AuthorID int64   `kv:"ref=authors"`
		Author   *Author `kv:"join=AuthorID"`
	}
	Author struct {
		_    struct{} `kv:"entity=authors"`
		ID   int64    `kv:"key,auto"`
		Name string
	}
)

// bookshop returns a DB in memory that holds one book and its author.
func bookshop(ctx context.Context) (*mapper.DB, *mapper.Collection[Book, string]) {
	db, err := mapper.Open(ctx, "mem:")
	if err != nil {
		panic(err)
	}
	books, err := mapper.Register[Book, string](ctx, db)
	if err == nil {
		err = books.Saving("Author").Put(ctx, &Book{Slug: "newts", Stock: 3, Author: &Author{Name: "Karel Čapek"}})
	}
	if err != nil {
		panic(err)
	}
	return db, books
}

func ExampleCollection_With() {
	ctx := context.Background()
	db, books := bookshop(ctx)
	defer db.Close()

	book, err := books.With("Author").Get(ctx, "newts")
	if err != nil {
		panic(err)
	}
	fmt.Println(book.Author.Name)
	// Output: Karel Čapek
}

func ExampleCollection_Modify() {
	ctx := context.Background()
	db, books := bookshop(ctx)
	defer db.Close()

	book, err := books.Modify(ctx, "newts", func(b *Book) error {
		if b.Stock == 0 {
			return errors.New("sold out")
		}
		b.Stock--
		return nil
	})
	if err != nil {
		panic(err)
	}
	fmt.Println("stock", book.Stock, "version", book.Version)
	// Output: stock 2 version 2
}

func ExampleCollection_Import() {
	ctx := context.Background()
	db, books := bookshop(ctx)
	defer db.Close()

	n, err := books.Import(ctx, func(yield func(*Book, error) bool) {
		for i := range 2500 {
			if !yield(&Book{Slug: fmt.Sprint("draft-", i)}, nil) {
				return
			}
		}
	})
	fmt.Println(n, err)
	// Output: 2500 <nil>
}

func ExampleError() {
	ctx := context.Background()
	db, books := bookshop(ctx)
	defer db.Close()

	err := books.Put(ctx, &Book{Slug: "newts"}) // without reading its version first
	if e, ok := errors.AsType[*mapper.Error](err); ok {
		fmt.Println(e.Entity, e.Key, e.Field, errors.Is(err, mapper.ErrConflict))
	}
	// Output: books newts Version true
}

func ExampleTag() {
	type Point struct{ ID, X, Y int } // as if from a package that cannot be edited

	ctx := context.Background()
	db, err := mapper.Open(ctx, "mem:")
	if err != nil {
		panic(err)
	}
	defer db.Close()
	points, err := mapper.Register[Point, int](ctx, db, mapper.Tag("_", "entity=points"), mapper.Tag("ID", "key,auto"))
	if err != nil {
		panic(err)
	}
	p := &Point{X: 3, Y: 4}
	err = points.Put(ctx, p)
	fmt.Println(p.ID, err)
	// Output: 1 <nil>
}
