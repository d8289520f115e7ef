// This example keeps an order's lines and address inside the order's own record,
// so that one read brings all of it and no join is needed.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/kvmap/kvmap/mapper"
)

// Model is embedded anonymously, so its fields and their tags are promoted.
type Model struct {
	ID      int64 `kv:"key,auto"`
	Version int   `kv:"version"`
}

// Order has no join fields. Its parts are stored and deleted with it, and
// tags inside them work as they do outside.
type Order struct {
	_ struct{} `kv:"entity=orders"`
	Model
	ShipTo Address
	Lines  []Line
}

// Address is a copy, which stays as it was when the customer moves.
type Address struct {
	Street string
	City   string `kv:"index"`
}

// Line has no key: it is found through its order.
type Line struct {
	Product  string `kv:"index"`
	Quantity int
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) (err error) {
	db, err := mapper.Open(ctx, "mem:")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()

	orders, err := mapper.Register[Order, int64](ctx, db)
	if err != nil {
		return err
	}
	first := &Order{ShipTo: Address{"Na Kampě 1", "Prague"}, Lines: []Line{{"tea", 2}}}
	second := &Order{ShipTo: Address{"Zelný trh 4", "Brno"}, Lines: []Line{{"tea", 1}, {"cup", 6}}}
	if err := orders.Put(ctx, first, second); err != nil {
		return err
	}
	// Changing a part rewrites the whole order, atomically.
	_, err = orders.Modify(ctx, first.ID, func(o *Order) error {
		o.Lines = append(o.Lines, Line{"cup", 2})
		return nil
	})
	if err != nil {
		return err
	}

	found, err := orders.Where(mapper.Eq("ShipTo.City", "Prague"), mapper.Contains("Lines.Product", "cup")).List(ctx)
	if err != nil {
		return err
	}
	for _, o := range found {
		fmt.Printf("order %d, version %d, to %s: %v\n", o.ID, o.Version, o.ShipTo.Street, o.Lines)
	}
	return nil
}
