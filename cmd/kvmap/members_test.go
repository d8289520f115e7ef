package main

import (
	"context"
	"errors"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kvmap/kvmap/mapper"
)

// members URL stores a deleted member and a live one with the same address, under a partial index.
func members(ts *testscript.TestScript, _ bool, args []string) {
	type member struct {
		_         struct{} `kv:"entity=members"`
		ID        int64    `kv:"key"`
		Tenant    int
		Email     string
		DeletedAt *time.Time
	}
	db, err := mapper.Open(context.Background(), storeURL(ts, args[0]))
	ts.Check(err)
	records := []*member{{ID: 1, Email: "a", DeletedAt: new(time.Now())}, {ID: 2, Email: "a"}}
	ts.Check(errors.Join(fill[member, int64](db, records, mapper.Unique("Tenant+-Email", mapper.Eq("DeletedAt", nil))), db.Close()))
}
