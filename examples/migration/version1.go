package main

import (
	"context"
	"fmt"
	"io"

	"github.com/kvmap/kvmap/mapper"
)

type contactV1 struct {
	_         struct{} `kv:"entity=contacts"`
	ID        int64    `kv:"key,auto"`
	Name      string
	Fax       string
	Addresses []addressV1
}

type addressV1 struct{ Town string }

func work1(ctx context.Context, out io.Writer, db *mapper.DB) error {
	contacts, err := mapper.Register[contactV1, int64](ctx, db)
	if err != nil {
		return err
	}
	ada := &contactV1{Name: "Ada Lovelace", Fax: "555", Addresses: []addressV1{{"London"}, {"Ockham"}}}
	if err := contacts.Put(ctx, ada); err != nil {
		return err
	}
	_, err = fmt.Fprintln(out, "version 1:", ada.Name, ada.Addresses)
	return err
}
