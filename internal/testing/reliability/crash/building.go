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
	// Twin is the same in the first book and the last.
	Twin int
}

// edition returns the book that the editor's nth transaction writes. The first
// transaction also writes those of the numbers before it, which fill the store.
func edition(n int) *book {
	id := (n+records)*7%records + 1
	return &book{ID: id, Shelf: (n + records) % 5, Code: fmt.Sprint("c", n), Topics: []string{"all", fmt.Sprint("t", n%4)}, Year: n, Twin: id % (records - 1)}
}

// editions returns the books after n transactions, in key order.
func editions(n int) []*book {
	if n == 0 {
		return nil
	}
	books := make([]*book, records)
	for i := range records {
		b := edition(n - i)
		books[b.ID-1] = b
	}
	return books
}

// addition is an index, with a condition that it serves and every book meets.
type addition struct {
	field, tag string
	all        mapper.Cond
	// refusal is how its build must end.
	refusal error
}

var additions = []addition{
	{"Shelf", "index", mapper.In("Shelf", 0, 1, 2, 3, 4), nil},
	{"Code", "unique", mapper.Prefix("Code", "c"), nil},
	{"Topics", "index", mapper.Contains("Topics", "all"), nil},
	{"_", "index=Year+Shelf", mapper.Ge("Year", -records), nil},
	{"Twin", "unique", mapper.Ge("Twin", 0), mapper.ErrExists},
}

func (a addition) build(ctx context.Context, db *mapper.DB) error {
	switch _, err := mapper.Register[book, int](ctx, db, mapper.Tag(a.field, a.tag)); {
	case errors.Is(err, a.refusal):
		return nil
	case err == nil:
		return fmt.Errorf("%s was made unique, and has duplicates", a.field)
	default:
		return err
	}
}

type library struct {
	tallies tallies
	books   *mapper.Collection[book, int]
}

func openLibrary(ctx context.Context, db *mapper.DB) (l library, err error) {
	l.tallies, err = openTallies(ctx, db)
	if err == nil {
		l.books, err = mapper.Register[book, int](ctx, db)
	}
	return l, err
}

func (l library) edit(ctx context.Context, tell func(Event)) error {
	return l.tallies.transact(ctx, editor, tell, func(ctx context.Context, n int) (int64, error) {
		if n == 1 {
			return 0, l.books.Put(ctx, editions(1)...)
		}
		return 0, l.books.Put(ctx, edition(n))
	})
}

func buildIndexes(ctx context.Context, db *mapper.DB, tell func(Event)) error {
	l, err := openLibrary(ctx, db)
	if err == nil {
		err = l.edit(ctx, tell)
	}
	for i := 0; i < len(additions) && err == nil; i++ {
		err = together(func() error {
			tell(Event{Kind: Working})
			defer tell(Event{Kind: Preparing})
			err := additions[i].build(ctx, db)
			if err == nil {
				tell(Event{Kind: done, N: i + 1})
			}
			return err
		}, func() error { return errors.Join(l.edit(ctx, tell), l.edit(ctx, tell)) })
	}
	return err
}
