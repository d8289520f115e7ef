package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
)

type contactV2 struct {
	_         struct{} `kv:"entity=contacts"`
	ID        int64    `kv:"key,auto"`
	First     string
	Last      string `kv:"index"`
	Addresses []addressV2
}

type addressV2 struct{ City string }

// splitNames splits the name in two, drops the fax number, and renames a nested field.
var splitNames = migrate.Step{Name: "split names", Run: func(ctx context.Context, m *migrate.Migration) error {
	if err := m.RenameField(ctx, "contacts", "Addresses.Town", "City"); err != nil {
		return err
	}
	if err := m.DropField(ctx, "contacts", "Fax"); err != nil {
		return err
	}
	// old is a contact as it is stored after the two calls above.
	type old struct {
		_         struct{} `kv:"entity=contacts"`
		ID        int64    `kv:"key"`
		Name      string
		Addresses []addressV2
	}
	return migrate.Transform(ctx, m, func(old *old, next *contactV2) error {
		next.First, next.Last, _ = strings.Cut(old.Name, " ")
		return nil
	})
}}

func work2(ctx context.Context, out io.Writer, db *mapper.DB) error {
	contacts, err := mapper.Register[contactV2, int64](ctx, db)
	if err != nil {
		return err
	}
	ada, err := contacts.Where(mapper.Eq("Last", "Lovelace")).First(ctx)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "version 2: %s, %s %+v\n", ada.Last, ada.First, ada.Addresses)
	return err
}
