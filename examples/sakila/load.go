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

	// tables has each table after those that it refers to.
	tables []loader
	// cycle has the tables that refer to each other. They are loaded together, just
	// before tables[cycleAt].
	cycle   []loader
	cycleAt int
	// err is the first error of register, which does nothing after it.
	err error
}

// loader imports one table's file from a folder.
type loader func(ctx context.Context, folder string) (rows int, err error)

func newShop(ctx context.Context, db *mapper.DB) (*shop, error) {
	s := &shop{db: db}
	register[Country, int](ctx, s, &s.tables, "country")
	register[City, int](ctx, s, &s.tables, "city")
	register[Address, int](ctx, s, &s.tables, "address")
	s.cycleAt = len(s.tables)
	s.stores = register[Store, int](ctx, s, &s.cycle, "store")
	register[Staff, int](ctx, s, &s.cycle, "staff")
	s.customers = register[Customer, int](ctx, s, &s.tables, "customer")
	register[Language, int](ctx, s, &s.tables, "language")
	s.films = register[Film, int](ctx, s, &s.tables, "film")
	register[Actor, int](ctx, s, &s.tables, "actor")
	register[Category, int](ctx, s, &s.tables, "category")
	register[FilmActor, FilmActorKey](ctx, s, &s.tables, "film_actor")
	register[FilmCategory, FilmCategoryKey](ctx, s, &s.tables, "film_category")
	register[Inventory, int](ctx, s, &s.tables, "inventory")
	s.rentals = register[Rental, int](ctx, s, &s.tables, "rental")
	s.payments = register[Payment, int](ctx, s, &s.tables, "payment")
	if s.err != nil {
		return nil, s.err
	}
	return s, nil
}

// register registers an entity, and appends its loader to a list.
func register[T, K any](ctx context.Context, s *shop, list *[]loader, table string) *mapper.Collection[T, K] {
	if s.err != nil {
		return nil
	}
	c, err := mapper.Register[T, K](ctx, s.db)
	if err != nil {
		s.err = err
		return nil
	}
	*list = append(*list, func(ctx context.Context, folder string) (int, error) {
		return c.Import(ctx, rows[T](filepath.Join(folder, table+".jsonl")))
	})
	return c
}

func (s *shop) load(ctx context.Context, folder string) (int, error) {
	// References are checked at commit, so one transaction can close a cycle.
	loadCycle := func(ctx context.Context, folder string) (rows int, err error) {
		err = s.db.Update(ctx, func(ctx context.Context) (err error) {
			rows, err = loadAll(ctx, folder, s.cycle)
			return err
		})
		return rows, err
	}
	return loadAll(ctx, folder, slices.Insert(slices.Clone(s.tables), s.cycleAt, loadCycle))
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
		data = bytes.TrimPrefix(data, []byte("\ufeff")) // a byte order mark
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.DisallowUnknownFields()
		for n := 1; ; n++ {
			row := new(T)
			err = decoder.Decode(row)
			if errors.Is(err, io.EOF) {
				return
			}
			if err != nil {
				yield(nil, fmt.Errorf("%s: row %d: %w", path, n, err))
				return
			}
			if !yield(row, nil) {
				return
			}
		}
	}
}
