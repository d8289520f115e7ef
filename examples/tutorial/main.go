// Tutorial is the program that docs/tutorial.md builds. It writes library.db.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/kvmap/kvmap/mapper"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	db, err := mapper.Open(ctx, "library.db")
	if err != nil {
		return err
	}
	defer db.Close()
	library, err := NewLibrary(ctx, db)
	if err != nil {
		return err
	}

	err = library.books.Insert(ctx,
		&Book{ID: 1, Title: "Persuasion", Author: "Austen", OnShelf: 1},
		&Book{ID: 2, Title: "Emma", Author: "Austen", OnShelf: 2})
	if err != nil && !errors.Is(err, mapper.ErrExists) { // a later run finds them there
		return err
	}

	if err := library.Lend(ctx, 1, "ada"); err != nil {
		fmt.Println("cannot lend:", err)
	}

	books, err := library.BooksBy(ctx, "Austen")
	if err != nil {
		return err
	}
	for _, book := range books {
		fmt.Println(book.Title, "on the shelf:", book.OnShelf)
	}

	loans, err := library.LoansOf(ctx, "ada")
	if err != nil {
		return err
	}
	for _, loan := range loans {
		fmt.Println("ada has", loan.Book.Title)
	}
	return nil
}
