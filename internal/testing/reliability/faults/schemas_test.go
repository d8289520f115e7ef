package faults

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

func TestSchemas(t *testing.T) { schemas.run(t) }

type shelf struct {
	_    struct{} `kv:"entity=shelves"`
	Code string   `kv:"key"`
	// A second new entity, so that a sharded store has two entries to add.
	RoomID int64 `kv:"ref=rooms"`
	Room   *room `kv:"join=RoomID"`
}

type room struct {
	_  struct{} `kv:"entity=rooms"`
	ID int64    `kv:"key"`
}

// grownBook has a field more than book, and a field less.
type grownBook struct {
	_ struct{} `kv:"entity=books"`
	Meta
	Year     int
	AuthorID int64 `kv:"ref=authors"`
	Printed  bool
}

var schemas = suite[*library]{startLibrary, []operation[*library]{
	{name: "New, and Register of what is known", promise: resumable, prepare: func(w *libraryFixture) func(context.Context) (any, error) {
		return func(ctx context.Context) (any, error) {
			db, err := mapper.New(ctx, w.store, w.in.options...)
			if err != nil {
				return nil, err
			}
			defer db.Close()
			l, err := startLibrary(ctx, db, w.in.sharded)
			if err != nil {
				return nil, err
			}
			return listed(l.modern().List(ctx))
		}
	}},
	{name: "Register of new entities", promise: resumable, prepare: unprepared(func(ctx context.Context, l *library) (any, error) {
		shelves, err := mapper.Register[shelf, string](ctx, l.db)
		if err != nil {
			return nil, err
		}
		found, err := shelves.With("Room").GetMany(ctx, []string{"A1"})
		return found, err
	})},
	{name: "Register of a grown struct", promise: resumable, prepare: registering()},
	{name: "Register of new indexes", spans: true, given: withSeries(105), promise: resumable,
		prepare: registering(mapper.Tag("_", "index=Version+Year"), mapper.Tag("_", "unique=Year+Name"))},
	{name: "Register of a unique index on duplicates", spans: true, given: withALateDuplicate, promise: resumable, refusal: mapper.ErrExists,
		prepare: registering(mapper.Tag("_", "unique=Year+Version"))},
	{name: "Reindex", spans: true, promise: resumable, prepare: reindexing},
}}

// registering returns the plan of a query too, which shows that an index is ready.
func registering(tags ...mapper.RegisterOption) func(*libraryFixture) func(context.Context) (any, error) {
	return unprepared(func(ctx context.Context, l *library) (any, error) {
		books, err := mapper.Register[grownBook, int64](ctx, l.db, tags...)
		if err != nil {
			return nil, err
		}
		query := books.Where(mapper.Eq("Version", 1), mapper.Gt("Year", 1815))
		n, err := query.Count(ctx)
		return fmt.Sprint(n, " by ", query.Explain()), err
	})
}

// withALateDuplicate lets an index build commit a batch before it fails.
func withALateDuplicate(ctx context.Context, l *library) error {
	return errors.Join(withSeries(105)(ctx, l), l.books.Insert(ctx, &book{Meta: Meta{Name: "Reprint"}, Year: 1815}))
}

// reindexing takes an entry out of each index of the books for Reindex to put
// back. After a failure it puts them back itself, for Verify to check the rest.
func reindexing(w *libraryFixture) func(context.Context) (any, error) {
	var sound, damage []stores.Write
	for _, e := range w.contents() {
		if strings.HasPrefix(e.Space, "books$") && (sound == nil || sound[len(sound)-1].Space != e.Space) {
			sound = append(sound, e)
			damage = append(damage, stores.Write{Space: e.Space, Key: e.Key, Delete: true})
		}
	}
	return func(ctx context.Context) (any, error) {
		w.must(fill(w.t.Context(), w.store.Store, damage))
		err := w.program.books.Reindex(ctx)
		if err != nil {
			w.must(fill(w.t.Context(), w.store.Store, sound))
		}
		return len(damage), err
	}
}
