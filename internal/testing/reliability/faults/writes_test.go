package faults

import (
	"context"
	"errors"
	"testing"

	"github.com/kvmap/kvmap/mapper"
)

func TestWrites(t *testing.T) { writes.run(t) }

type libraryFixture = fixture[*library]

// hold has the trial watch a struct.
func hold[E entity](w *libraryFixture, e E) E {
	w.held = append(w.held, e)
	return e
}

func newBook(w *libraryFixture, name string) *book {
	return hold(w, &book{Meta: Meta{Name: name}, Year: 1811, LabelIDs: []int64{novel}})
}

func newLabel(w *libraryFixture, name string) *label { return hold(w, &label{Meta: Meta{Name: name}}) }

// revised returns a stored book, with a change that is not stored yet.
func revised(w *libraryFixture, key int64) *book {
	b, err := w.program.books.Get(w.t.Context(), key)
	w.must(err)
	b.Year++
	return hold(w, b)
}

// writing is the prepare of an operation that has only an error to return.
func writing(prepare func(w *libraryFixture, l *library) func(context.Context) error) func(*libraryFixture) func(context.Context) (any, error) {
	return func(w *libraryFixture) func(context.Context) (any, error) {
		do := prepare(w, w.program)
		return func(ctx context.Context) (any, error) { return nil, do(ctx) }
	}
}

// putting is the call of a Put or an Insert.
func putting[T any](put func(context.Context, ...*T) error, records ...*T) func(context.Context) error {
	return func(ctx context.Context) error { return put(ctx, records...) }
}

var writes = suite[*library]{startLibrary, []operation[*library]{
	{name: "Put of a new record", prepare: writing(func(w *libraryFixture, l *library) func(context.Context) error {
		return putting(l.books.Put, newBook(w, "Sanditon"))
	})},
	{name: "Put over a record", prepare: writing(func(w *libraryFixture, l *library) func(context.Context) error {
		return putting(l.books.Put, revised(w, emma))
	})},
	{name: "Put of several", promise: eachIfSharded, prepare: writing(func(w *libraryFixture, l *library) func(context.Context) error {
		explicit := newBook(w, "Exiles")
		explicit.ID = 500
		return putting(l.books.Put, revised(w, emma), newBook(w, "Sanditon"), explicit, revised(w, ulysses))
	})},
	{name: "Put of an old version", refusal: mapper.ErrConflict, prepare: writing(func(w *libraryFixture, l *library) func(context.Context) error {
		return putting(l.books.Put, hold(w, &book{Meta: Meta{ID: emma, Name: "Emma", Version: 7}}))
	})},
	{name: "Put with a missing target", spans: true, refusal: mapper.ErrInvalid, prepare: writing(func(w *libraryFixture, l *library) func(context.Context) error {
		return putting(l.loans.Put, hold(w, &loan{Meta: Meta{Name: "second"}, BookID: missing}))
	})},
	{name: "Insert", promise: eachIfSharded, prepare: writing(func(w *libraryFixture, l *library) func(context.Context) error {
		return putting(l.books.Insert, newBook(w, "Sanditon"), newBook(w, "Exiles"))
	})},
	{name: "Insert of a key that is taken", refusal: mapper.ErrExists, prepare: writing(func(w *libraryFixture, l *library) func(context.Context) error {
		return putting(l.books.Insert, hold(w, &book{Meta: Meta{ID: emma, Name: "Sanditon"}}))
	})},
	{name: "Insert of a unique value that is taken", spans: true, refusal: mapper.ErrExists, prepare: writing(func(w *libraryFixture, l *library) func(context.Context) error {
		return putting(l.books.Insert, newBook(w, "Sanditon"), newBook(w, "Emma"))
	})},
	{name: "Saving a path of joins", promise: eachIfSharded, prepare: writing(func(w *libraryFixture, l *library) func(context.Context) error {
		b := newBook(w, "Sanditon")
		b.LabelIDs = nil
		b.Labels.Set([]*label{newLabel(w, "unfinished"), newLabel(w, "seaside")})
		return putting(l.loans.Saving("Book.Labels").Put, hold(w, &loan{Meta: Meta{Name: "second"}, Book: b}))
	})},
	{name: "Saving a backref", spans: true, prepare: writing(func(w *libraryFixture, l *library) func(context.Context) error {
		a := hold(w, &author{Meta: Meta{Name: "Woolf"}})
		a.Books.Set([]*book{newBook(w, "Orlando"), revised(w, dubliners)})
		return putting(l.authors.Saving("Books").Put, a)
	})},
	{name: "Delete", promise: eachIfSharded, prepare: unprepared(func(ctx context.Context, l *library) (any, error) {
		return nil, l.books.Delete(ctx, emma, missing, dubliners)
	})},
	{name: "Delete with cascade", spans: true, prepare: unprepared(func(ctx context.Context, l *library) (any, error) {
		return nil, l.authors.Delete(ctx, austen)
	})},
	{name: "Delete with unlink", spans: true, prepare: unprepared(func(ctx context.Context, l *library) (any, error) {
		return nil, l.labels.Delete(ctx, classic)
	})},
	{name: "Delete with a cascade that meets restrict", spans: true, refusal: mapper.ErrReferenced, prepare: unprepared(func(ctx context.Context, l *library) (any, error) {
		return nil, l.authors.Delete(ctx, joyce)
	})},
	{name: "Modify", prepare: unprepared(func(ctx context.Context, l *library) (any, error) {
		return single(l.books.With("Labels").Modify(ctx, emma, func(b *book) error { b.Year += len(b.Labels.Peek()); return nil }))
	})},
	{name: "Upsert", prepare: unprepared(func(ctx context.Context, l *library) (any, error) {
		return single(l.books.Upsert(ctx, emma, func(b *book) error { b.Year++; return nil }))
	})},
	{name: "Query.Update", promise: inBatches, prepare: unprepared(func(ctx context.Context, l *library) (any, error) {
		return l.books.Where(mapper.Lt("Year", 1920)).Update(ctx, func(b *book) error { b.Year++; return nil })
	})},
	{name: "Query.Update in several batches", spans: true, given: withSeries(105), promise: inBatches, prepare: unprepared(func(ctx context.Context, l *library) (any, error) {
		return l.books.Where(mapper.Ge("Year", 2000)).Update(ctx, func(b *book) error { b.Year += 500; return nil })
	})},
	{name: "Modify with Saving", spans: true, prepare: func(w *libraryFixture) func(context.Context) (any, error) {
		added := newLabel(w, "comic")
		return func(ctx context.Context) (any, error) {
			return single(w.program.books.Saving("Labels").Modify(ctx, emma, func(b *book) error { b.Labels.Set([]*label{added}); return nil }))
		}
	}},
	{name: "Import", promise: inBatches, prepare: func(w *libraryFixture) func(context.Context) (any, error) {
		books := series(byStore(w, 105, 6))
		for _, b := range books {
			hold(w, b)
		}
		return func(ctx context.Context) (any, error) { return w.program.books.Import(ctx, each(books)) }
	}},
	{name: "Query.Delete", promise: inBatches, prepare: unprepared(func(ctx context.Context, l *library) (any, error) {
		return l.books.Where(mapper.Lt("Year", 1920)).Delete(ctx)
	})},
	{name: "Query.Delete in several batches", spans: true, given: withSeries(105), promise: inBatches, prepare: unprepared(func(ctx context.Context, l *library) (any, error) {
		return l.books.Where(mapper.Ge("Year", 2000)).Delete(ctx)
	})},
	{name: "Update of one record", prepare: writing(func(w *libraryFixture, l *library) func(context.Context) error {
		b := revised(w, emma)
		return l.update(putting(l.books.Put, b), putting(l.books.Put, b))
	})},
	{name: "Update of several entities", spans: true, prepare: writing(func(w *libraryFixture, l *library) func(context.Context) error {
		return l.update(manySteps(w, l)...)
	})},
	{name: "Update that repeats a call which fails", spans: true, prepare: writing(func(w *libraryFixture, l *library) func(context.Context) error {
		steps := manySteps(w, l)
		for i, step := range steps {
			steps[i] = twiceIfNeeded(step)
		}
		return l.update(steps...)
	})},
	{name: "Update that repeats a nested one which fails", spans: true, prepare: writing(func(w *libraryFixture, l *library) func(context.Context) error {
		return l.update(putting(l.labels.Put, newLabel(w, "outer")), twiceIfNeeded(l.update(manySteps(w, l)...)))
	})},
	{name: "Update that goes on without a nested one", spans: true, prepare: writing(func(w *libraryFixture, l *library) func(context.Context) error {
		nested := l.update(append(manySteps(w, l), giveUp)...)
		return l.update(func(ctx context.Context) error { _ = nested(ctx); return nil }, putting(l.labels.Put, newLabel(w, "outer")))
	})},
	{name: "Update that gives up", spans: true, refusal: errGivenUp, prepare: writing(func(w *libraryFixture, l *library) func(context.Context) error {
		return l.update(append(manySteps(w, l), giveUp)...)
	})},
}}

// byStore picks fewer records for a sharded store, where each is a call.
func byStore(w *libraryFixture, atomic, sharded int) int {
	if w.in.sharded {
		return sharded
	}
	return atomic
}

// update returns the call of a transaction.
func (l *library) update(steps ...func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		return l.db.Update(ctx, func(ctx context.Context) (err error) {
			for i := 0; i < len(steps) && err == nil; i++ {
				err = steps[i](ctx)
			}
			return err
		})
	}
}

// manySteps has each kind of write, for a transaction. Some read what others wrote.
func manySteps(w *libraryFixture, l *library) []func(context.Context) error {
	saved := newBook(w, "Exiles")
	imported := []*label{newLabel(w, "play"), newLabel(w, "poem")}
	saved.Year = 1918
	saved.LabelIDs = nil
	saved.Labels.Set([]*label{newLabel(w, "rare")})
	return []func(context.Context) error{
		putting(l.books.Saving("Labels").Put, saved, revised(w, ulysses)),
		func(ctx context.Context) error { _, err := l.labels.Import(ctx, each(imported)); return err },
		func(ctx context.Context) error {
			n, err := l.modern().Count(ctx)
			if err == nil {
				_, err = l.books.Modify(ctx, dubliners, func(b *book) error { b.Year += n; return nil })
			}
			return err
		},
		func(ctx context.Context) error {
			_, err := l.loans.Where(mapper.Eq("BookID", ulysses)).Delete(ctx)
			return err
		},
		func(ctx context.Context) error { return l.authors.Delete(ctx, austen) },
	}
}

func twiceIfNeeded(step func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		if step(ctx) == nil {
			return nil
		}
		return step(ctx)
	}
}

var errGivenUp = errors.New("given up")

func giveUp(context.Context) error { return errGivenUp }
