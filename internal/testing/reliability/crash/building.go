package crash

import (
	"context"
	"errors"
	"fmt"

	"github.com/kvmap/kvmap/mapper"
)

// editor is the actor who changes books while their indexes are built.
const editor = 0

// book declares no index. They are added by tags, one after another.
type book struct {
	_      struct{} `kv:"entity=books"`
	ID     int      `kv:"key"`
	Shelf  int
	Code   string
	Topics []string
	Year   int
	// Twin is the same in the first book and the last, so it cannot be made unique.
	Twin int
}

// bookWrittenBy returns the book that the editor's nth transaction writes. The first
// transaction fills the store, by also writing the books for n of 0 and below.
func bookWrittenBy(n int) *book {
	id := (n+recordCount)*7%recordCount + 1
	return &book{
		ID:     id,
		Shelf:  (n + recordCount) % 5,
		Code:   fmt.Sprint("c", n),
		Topics: []string{"all", fmt.Sprint("t", n%4)},
		Year:   n,
		Twin:   id % (recordCount - 1),
	}
}

// booksAfter returns the books after n transactions, in key order.
func booksAfter(n int) []*book {
	if n == 0 {
		return nil
	}
	books := make([]*book, recordCount)
	for i := range recordCount {
		b := bookWrittenBy(n - i)
		books[b.ID-1] = b
	}
	return books
}

// newIndex is an index that the activity adds to books.
type newIndex struct {
	field, tag string
	// all is a condition that the index serves, and that every book meets.
	all mapper.Cond
	// wantErr is the error that its build must end in, or nil.
	wantErr error
}

var newIndexes = []newIndex{
	{"Shelf", "index", mapper.In("Shelf", 0, 1, 2, 3, 4), nil},
	{"Code", "unique", mapper.Prefix("Code", "c"), nil},
	{"Topics", "index", mapper.Contains("Topics", "all"), nil},
	{"_", "index=Year+Shelf", mapper.Ge("Year", -recordCount), nil},
	{"Twin", "unique", mapper.Ge("Twin", 0), mapper.ErrExists},
}

// build builds the index, and returns an error unless that ends as it should.
func (x newIndex) build(ctx context.Context, db *mapper.DB) error {
	_, err := mapper.Register[book, int](ctx, db, mapper.Tag(x.field, x.tag))
	if errors.Is(err, x.wantErr) {
		return nil
	}
	if err != nil {
		return err
	}
	return fmt.Errorf("%s was made unique, and has duplicates", x.field)
}

// library is the collections of the building activity.
type library struct {
	tallies tallies
	books   *mapper.Collection[book, int]
}

func openLibrary(ctx context.Context, db *mapper.DB) (library, error) {
	t, err := openTallies(ctx, db)
	if err != nil {
		return library{}, err
	}
	books, err := mapper.Register[book, int](ctx, db)
	if err != nil {
		return library{}, err
	}
	return library{tallies: t, books: books}, nil
}

// edit runs the editor's next transaction.
func (l library) edit(ctx context.Context, emit func(Event)) error {
	return l.tallies.transact(ctx, editor, emit, func(ctx context.Context, n int) (int64, error) {
		if n == 1 {
			return 0, l.books.Put(ctx, booksAfter(1)...)
		}
		return 0, l.books.Put(ctx, bookWrittenBy(n))
	})
}

// buildIndexes builds each index in turn, while the editor changes two books.
func buildIndexes(ctx context.Context, db *mapper.DB, emit func(Event)) error {
	l, err := openLibrary(ctx, db)
	if err != nil {
		return err
	}
	if err := l.edit(ctx, emit); err != nil {
		return err
	}
	for i, x := range newIndexes {
		build := func() error {
			emit(Event{Kind: Working})
			defer emit(Event{Kind: Preparing})
			if err := x.build(ctx, db); err != nil {
				return err
			}
			emit(Event{Kind: done, N: i + 1})
			return nil
		}
		editTwice := func() error { return errors.Join(l.edit(ctx, emit), l.edit(ctx, emit)) }
		if err := runConcurrently(build, editTwice); err != nil {
			return err
		}
	}
	return nil
}
