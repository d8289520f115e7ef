package main

import (
	"context"
	"errors"

	"github.com/kvmap/kvmap/mapper"
)

// Book is a title that the library owns.
type Book struct {
	_       struct{} `kv:"entity=books"`
	ID      int64    `kv:"key"`
	Title   string
	Author  string `kv:"index"`
	OnShelf int
}

// Loan is a copy of a book that a reader has taken home.
type Loan struct {
	_      struct{} `kv:"entity=loans"`
	ID     int64    `kv:"key,auto"`
	Reader string   `kv:"index"`
	BookID int64    `kv:"ref=books,ondelete=restrict"`
	Book   *Book    `kv:"join=BookID"`
}

// Library lends books.
type Library struct {
	db    *mapper.DB
	books *mapper.Collection[Book, int64]
	loans *mapper.Collection[Loan, int64]
}

// NewLibrary registers the library's entities in db.
func NewLibrary(ctx context.Context, db *mapper.DB) (*Library, error) {
	books, err := mapper.Register[Book, int64](ctx, db)
	if err != nil {
		return nil, err
	}
	loans, err := mapper.Register[Loan, int64](ctx, db)
	if err != nil {
		return nil, err
	}
	return &Library{db: db, books: books, loans: loans}, nil
}

// BooksBy returns an author's books, sorted by title.
func (l *Library) BooksBy(ctx context.Context, author string) ([]*Book, error) {
	return l.books.Where(mapper.Eq("Author", author)).OrderBy("Title").List(ctx)
}

// LoansOf returns a reader's loans, each with its book.
func (l *Library) LoansOf(ctx context.Context, reader string) ([]*Loan, error) {
	return l.loans.With("Book").Where(mapper.Eq("Reader", reader)).List(ctx)
}

// ErrNoneLeft says that every copy of a book is lent.
var ErrNoneLeft = errors.New("no copy is left")

// Lend takes a copy off the shelf, and records the loan.
func (l *Library) Lend(ctx context.Context, bookID int64, reader string) error {
	return l.db.Update(ctx, func(ctx context.Context) error {
		book, err := l.books.Get(ctx, bookID)
		if err != nil {
			return err
		}
		if book.OnShelf == 0 {
			return ErrNoneLeft
		}
		book.OnShelf--
		if err := l.books.Put(ctx, book); err != nil {
			return err
		}
		return l.loans.Insert(ctx, &Loan{Reader: reader, BookID: bookID})
	})
}
