package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"

	"github.com/kvmap/kvmap/mapper"
)

// shop is the collections that the questions use, and the loaders of all.
type shop struct {
	db        *mapper.DB
	stores    *mapper.Collection[Store, int]
	customers *mapper.Collection[Customer, int]
	films     *mapper.Collection[Film, int]
	rentals   *mapper.Collection[Rental, int]
	payments  *mapper.Collection[Payment, int]

	// tables is in an order in which references have their targets. The tables
	// in cycle need each other, and come before the one at cycleAt.
	tables, cycle []loader
	cycleAt       int
	err           error
}

// loader imports one table's file from a folder.
type loader func(ctx context.Context, folder string) (rows int, err error)

func newShop(ctx context.Context, db *mapper.DB) (*shop, error) {
	s := &shop{db: db}
	add[Country, int](ctx, s, &s.tables, "country")
	add[City, int](ctx, s, &s.tables, "city")
	add[Address, int](ctx, s, &s.tables, "address")
	s.cycleAt = len(s.tables)
	s.stores = add[Store, int](ctx, s, &s.cycle, "store")
	add[Staff, int](ctx, s, &s.cycle, "staff")
	s.customers = add[Customer, int](ctx, s, &s.tables, "customer")
	add[Language, int](ctx, s, &s.tables, "language")
	s.films = add[Film, int](ctx, s, &s.tables, "film")
	add[Actor, int](ctx, s, &s.tables, "actor")
	add[Category, int](ctx, s, &s.tables, "category")
	add[FilmActor, FilmActorKey](ctx, s, &s.tables, "film_actor")
	add[FilmCategory, FilmCategoryKey](ctx, s, &s.tables, "film_category")
	add[Inventory, int](ctx, s, &s.tables, "inventory")
	s.rentals = add[Rental, int](ctx, s, &s.tables, "rental")
	s.payments = add[Payment, int](ctx, s, &s.tables, "payment")
	return s, s.err
}

// add registers an entity, and appends its loader to a list.
func add[T, K any](ctx context.Context, s *shop, list *[]loader, table string) (c *mapper.Collection[T, K]) {
	if s.err == nil {
		c, s.err = mapper.Register[T, K](ctx, s.db)
	}
	*list = append(*list, func(ctx context.Context, folder string) (int, error) {
		return c.Import(ctx, rows[T](filepath.Join(folder, table+".jsonl")))
	})
	return c
}

func (s *shop) load(ctx context.Context, folder string) (int, error) {
	// References are checked at commit, so one transaction can close a cycle.
	together := func(ctx context.Context, folder string) (rows int, err error) {
		err = s.db.Update(ctx, func(ctx context.Context) (err error) {
			rows, err = loadAll(ctx, folder, s.cycle)
			return err
		})
		return rows, err
	}
	return loadAll(ctx, folder, slices.Insert(slices.Clone(s.tables), s.cycleAt, together))
}

func loadAll(ctx context.Context, folder string, loaders []loader) (total int, err error) {
	for _, load := range loaders {
		n, err := load(ctx, folder)
		total += n
		if err != nil {
			return total, err
		}
	}
	return total, nil
}

// rows yields the objects in a JSON Lines file.
func rows[T any](path string) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		data, err := os.ReadFile(path)
		if err != nil {
			yield(nil, err)
			return
		}
		decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff"))))
		decoder.DisallowUnknownFields()
		for n := 1; ; n++ {
			row := new(T)
			err = decoder.Decode(row)
			if errors.Is(err, io.EOF) {
				return
			} else if err != nil {
				err = fmt.Errorf("%s: row %d: %w", path, n, err)
			}
			if !yield(row, err) || err != nil {
				return
			}
		}
	}
}
