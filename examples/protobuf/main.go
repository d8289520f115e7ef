// This example stores protobuf messages, queries them, and joins a struct to one.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	_ "github.com/kvmap/kvmap/codec/protobuf"
	"github.com/kvmap/kvmap/examples/protobuf/shoppb"
	"github.com/kvmap/kvmap/mapper"
)

// Review is a struct that joins to a message.
type Review struct {
	_         struct{}        `kv:"entity=reviews"`
	ID        int64           `kv:"key,auto"`
	ProductID int64           `kv:"ref=products"`
	Product   *shoppb.Product `kv:"join=ProductID"`
	Stars     int
}

func main() {
	dir, err := os.MkdirTemp("", "kvmap")
	if err != nil {
		log.Fatal(err)
	}
	err = run(context.Background(), filepath.Join(dir, "shop.db"))
	if err := errors.Join(err, os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, path string) (err error) {
	db, err := mapper.Open(ctx, path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()

	// Generated code has no kv tags, so they are given here, by the getters' names.
	products, err := mapper.Register[shoppb.Product, int64](ctx, db,
		mapper.Tag("_", "entity=products"),
		mapper.Tag("Id", "key,auto"),
		mapper.Tag("Maker.Country", "index"))
	if err != nil {
		return err
	}
	kettle := product("Kettle", "CZ", 2024)
	if err := products.Put(ctx, kettle, product("Toaster", "CZ", 2019), product("Blender", "DE", 2025)); err != nil {
		return err
	}

	found, err := products.Where(mapper.Eq("Maker.Country", "CZ"), mapper.Ge("Released", newYear(2020))).List(ctx)
	if err != nil {
		return err
	}
	for _, p := range found {
		fmt.Println("Czech and recent:", p.GetId(), p.GetName())
	}
	return review(ctx, db, kettle.GetId())
}

func review(ctx context.Context, db *mapper.DB, productID int64) error {
	reviews, err := mapper.Register[Review, int64](ctx, db)
	if err != nil {
		return err
	}
	written := &Review{ProductID: productID, Stars: 5}
	if err := reviews.Put(ctx, written); err != nil {
		return err
	}
	read, err := reviews.With("Product").Get(ctx, written.ID)
	if err != nil {
		return err
	}
	fmt.Println(read.Stars, "stars for", read.Product.GetName())
	return nil
}

func product(name, country string, year int) *shoppb.Product {
	return &shoppb.Product{Name: name, Maker: &shoppb.Maker{Country: country}, Released: timestamppb.New(newYear(year))}
}

func newYear(year int) time.Time { return time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC) }
