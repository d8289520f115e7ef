package faults

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/relations"
)

func TestReads(t *testing.T) { reads.run(t) }

func listed(books []*book, err error) (any, error) { return titles(books...), err }

func single(b *book, err error) (any, error) {
	if b == nil {
		return nil, err
	}
	return titles(b), err
}

func (l *library) modern() mapper.Query[book] { return l.books.Where(mapper.Ge("Year", 1900)) }

var reads = suite[*library]{startLibrary, []operation[*library]{
	{name: "Get", prepare: uncached(func(ctx context.Context, l *library) (any, error) {
		return single(l.books.Get(ctx, emma))
	})},
	{name: "Get of a missing key", refusal: mapper.ErrNotFound, prepare: uncached(func(ctx context.Context, l *library) (any, error) {
		return single(l.books.Get(ctx, missing))
	})},
	{name: "GetMany with a join", prepare: uncached(func(ctx context.Context, l *library) (any, error) {
		if _, err := l.books.Get(ctx, emma); err != nil { // so that a cache has hits and misses
			return nil, err
		}
		return listed(l.books.With("Labels").GetMany(ctx, []int64{ulysses, missing, emma, persuasion}))
	})},
	{name: "With a path", prepare: uncached(func(ctx context.Context, l *library) (any, error) {
		found, err := l.loans.With("Book.Labels").Get(ctx, firstLoan)
		if found == nil {
			return nil, err
		}
		return titles(found.Book), err
	})},
	{name: "With a backref", spans: true, prepare: uncached(func(ctx context.Context, l *library) (any, error) {
		found, err := l.authors.With("Books.Labels").Where().List(ctx)
		var books []*book
		for _, a := range found {
			books = append(books, a.Books.Peek()...)
		}
		return listed(books, err)
	})},
	{name: "lazy join", prepare: lazyJoin},
	{name: "lazy backref", spans: true, prepare: func(w *fixture[*library]) func(context.Context) (any, error) {
		found, err := w.program.authors.Where().List(w.t.Context())
		w.must(err)
		return func(ctx context.Context) (any, error) { return listed(found[1].Books.Get(ctx)) }
	}},
	{name: "relations.Load", prepare: uncached(func(ctx context.Context, l *library) (any, error) {
		loans := []*loan{{BookID: emma}, {BookID: ulysses}}
		err := relations.Load(ctx, l.books.GetMany, relations.One(loans, func(l *loan) int64 { return l.BookID }, func(l *loan, b *book) { l.Book = b }))
		if loans[0].Book == nil && loans[1].Book == nil {
			return nil, err
		}
		return titles(loans[0].Book, loans[1].Book), err
	})},
	{name: "List by an index", prepare: uncached(func(ctx context.Context, l *library) (any, error) {
		return listed(l.modern().OrderBy("-Year").List(ctx))
	})},
	{name: "List by several ranges", prepare: uncached(func(ctx context.Context, l *library) (any, error) {
		return listed(l.books.With("Labels").Where(mapper.Or(mapper.In("Year", 1815, 1922), mapper.Eq("Name", "Dubliners"))).List(ctx))
	})},
	{name: "List with a filter and a sort", prepare: uncached(func(ctx context.Context, l *library) (any, error) {
		return listed(l.books.Where().Filter(func(b *book) bool { return b.Year != 1817 }).OrderBy("Version", "-Name").Offset(1).Limit(2).List(ctx))
	})},
	{name: "All in several chunks", given: withSeries(270), prepare: uncached(func(ctx context.Context, l *library) (any, error) {
		var books []*book
		for b, err := range l.modern().All(ctx) {
			if err != nil {
				return listed(books, err)
			}
			books = append(books, b)
		}
		return listed(books, nil)
	})},
	{name: "First", prepare: uncached(func(ctx context.Context, l *library) (any, error) {
		return single(l.modern().OrderBy("Year").First(ctx))
	})},
	{name: "Exists", prepare: uncached(func(ctx context.Context, l *library) (any, error) { return l.modern().Exists(ctx) })},
	{name: "Count by an index", prepare: uncached(func(ctx context.Context, l *library) (any, error) { return l.modern().Count(ctx) })},
	{name: "Count by records", prepare: uncached(func(ctx context.Context, l *library) (any, error) {
		return l.modern().Where(mapper.Eq("Version", 1)).Count(ctx)
	})},
	{name: "Select by an index", prepare: uncached(func(ctx context.Context, l *library) (any, error) {
		type perYear struct {
			Year  int
			Books int `kv:"count"`
		}
		return selected(mapper.Select[perYear](ctx, l.modern()))
	})},
	{name: "Select through a join", prepare: uncached(func(ctx context.Context, l *library) (any, error) {
		type lent struct {
			Title string `kv:"from=Book.Name"`
		}
		return selected(mapper.Select[lent](ctx, l.loans.Where()))
	})},
	{name: "Page", prepare: uncached(func(ctx context.Context, l *library) (any, error) {
		var books []*book
		for cursor := ""; ; {
			page, next, err := l.books.Where().OrderBy("Year").Page(ctx, cursor, 3)
			books = append(books, page...)
			cursor = next
			if err != nil || next == "" {
				return listed(books, err)
			}
		}
	})},
	{name: "View", spans: true, prepare: unprepared(func(ctx context.Context, l *library) (any, error) {
		var books []*book
		err := l.db.View(ctx, func(ctx context.Context) (err error) {
			if books, err = l.modern().List(ctx); err != nil {
				return err
			}
			return l.db.View(ctx, func(ctx context.Context) error { _, err := books[0].Labels.Get(ctx); return err })
		})
		if err != nil {
			return nil, err
		}
		return titles(books...), nil
	})},
	{name: "Verify", prepare: verifyWithAProblem},
}}

func selected[R any](rows []R, err error) (any, error) {
	if rows == nil {
		return nil, err
	}
	return rows, err
}

// lazyJoin loads the same fields in each attempt, so a failure must not stick.
func lazyJoin(w *fixture[*library]) func(context.Context) (any, error) {
	var books []*book
	return uncached(func(ctx context.Context, l *library) (_ any, err error) {
		if books == nil {
			if books, err = l.books.GetMany(ctx, []int64{emma, ulysses}); err != nil {
				return nil, err
			}
		}
		for i, b := range books {
			if _, err := b.Labels.Get(ctx); err != nil && b.Labels.Loaded() {
				return nil, errors.New("a field is loaded after its load failed")
			} else if err != nil {
				return titles(books[:i]...), err
			}
		}
		return titles(books...), nil
	})(w)
}

// verifyWithAProblem damages a record for the length of the call, since a Verify
// that is cut short must not pass for a clean one.
func verifyWithAProblem(w *fixture[*library]) func(context.Context) (any, error) {
	sound, err := entriesOf(w.t.Context(), w.store.Store, "loans")
	w.must(err)
	damaged := slices.Clone(sound)
	damaged[0].Value = []byte("damaged")
	return func(ctx context.Context) (any, error) {
		w.must(fill(w.t.Context(), w.store.Store, damaged))
		defer func() { w.must(fill(w.t.Context(), w.store.Store, sound)) }()
		problems, err := w.db.Verify(ctx)
		var found partial
		for _, p := range problems {
			found = append(found, p.Entity+" has a "+p.Kind.String())
		}
		return found, err
	}
}
