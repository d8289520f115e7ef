// Sakila loads the sample database of a DVD rental shop, opens the store again,
// and answers questions about it through joins, queries and aggregates.
//
//	go run ./examples/sakila [-store URL] FOLDER
//
// FOLDER has a JSON Lines file for each table, such as film.jsonl. Sakila was
// written by Mike Hillyer for MySQL; jOOQ's edition is at github.com/jOOQ/sakila.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/kvmap/kvmap/mapper"
	_ "github.com/kvmap/kvmap/stores/all"
)

func main() {
	log.SetFlags(0)
	url := flag.String("store", "", "the store's `URL` (default: a bbolt file that is removed afterwards)")
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("usage: sakila [-store URL] FOLDER")
	}
	if err := run(context.Background(), os.Stdout, *url, flag.Arg(0)); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, url, folder string) error {
	if url == "" {
		dir, err := os.MkdirTemp("", "sakila")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		url = filepath.Join(dir, "sakila.db")
	}
	err := withShop(ctx, url, func(s *shop) error {
		rows, err := s.load(ctx, folder)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "Loaded %d rows into %d entities.\n", rows, len(s.tables)+len(s.cycle))
		return nil
	})
	if err != nil {
		return err
	}
	return withShop(ctx, url, func(s *shop) error { return s.answerAll(ctx, out) })
}

// withShop opens the store, calls use, and closes the store.
func withShop(ctx context.Context, url string, use func(*shop) error) (err error) {
	db, err := mapper.Open(ctx, url)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	s, err := newShop(ctx, db)
	if err != nil {
		return err
	}
	return use(s)
}
