package main

import (
	"context"
	"fmt"
	"io"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
)

type personV3 struct {
	_          struct{} `kv:"entity=people"`
	ID         int64    `kv:"key,auto"`
	First      string
	Last       string       `kv:"index"`
	AddressIDs []int64      `kv:"ref=addresses,ondelete=unlink"`
	Addresses  []*addressV3 `kv:"join=AddressIDs"`
}

type addressV3 struct {
	_    struct{} `kv:"entity=addresses,codec=json"`
	ID   int64    `kv:"key,auto"`
	City string   `kv:"index"`
}

// shareAddresses makes addresses an entity, and renames contacts to people.
var shareAddresses = migrate.Step{Name: "share addresses", Run: func(ctx context.Context, m *migrate.Migration) error {
	return migrate.Split(ctx, m, func(old *contactV2, next *personV3, add func(*addressV3) error) error {
		for _, a := range old.Addresses {
			address := &addressV3{City: a.City}
			if err := add(address); err != nil {
				return err
			}
			next.AddressIDs = append(next.AddressIDs, address.ID)
		}
		return nil
	})
}}

func work3(ctx context.Context, out io.Writer, db *mapper.DB) error {
	people, err := mapper.Register[personV3, int64](ctx, db)
	if err != nil {
		return err
	}
	ada, err := people.With("Addresses").Get(ctx, 1)
	if err != nil {
		return err
	}
	for _, a := range ada.Addresses {
		fmt.Fprintf(out, "version 3: %s has address %d, in %s\n", ada.First, a.ID, a.City)
	}
	return nil
}
