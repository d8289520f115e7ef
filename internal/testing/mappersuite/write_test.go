package mappersuite_test

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

type article struct {
	_       struct{} `kv:"entity=articles"`
	ID      int      `kv:"key,auto"`
	Version int      `kv:"version"`
	Title   string
	Views   int
}

var errRude = errors.New("the title is rude")

func (a *article) Validate() error {
	if a.Title == "rude" {
		return errRude
	}
	return nil
}

func TestPutReplacesAndInsertDoesNot(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		ctx := t.Context()
		c := keyedAs[int](t, db, "notes")
		ok(t, c.Insert(ctx, &named[int]{1, "a"}, &named[int]{2, "b"}))
		ok(t, c.Put(ctx, &named[int]{1, "first"}, &named[int]{1, "last"}))
		err := c.Insert(ctx, &named[int]{3, "c"}, &named[int]{2, "again"})
		fails(t, err, mapper.ErrExists)
		wantPlace(t, err, "notes", 2, "")
		fails(t, c.Insert(ctx, &named[int]{4, "d"}, &named[int]{4, "twin"}), mapper.ErrExists)
		fails(t, c.Put(ctx, &named[int]{5, "e"}, nil), mapper.ErrInvalid, "notes", "entity 2 of 2 is nil")
		found, err := c.GetMany(ctx, []int{2, 3, 1, 2, 4, 5})
		ok(t, err)
		wantEqual(t, found, []*named[int]{{2, "b"}, nil, {1, "last"}, {2, "b"}, nil, nil})
		ok(t, c.Delete(ctx, 1, 1, 9))
		wantEqual(t, fetchAll(t, c), []*named[int]{{2, "b"}})
	})
}

func TestOneOfManyInsertsOfAKeyWins(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		c := keyedAs[int](t, db, "notes")
		winners := make(chan string, 10)
		together(t, 10, func(i int) error {
			v := &named[int]{1, strings.Repeat("x", i)}
			err := c.Insert(t.Context(), v)
			if err == nil {
				winners <- v.Name
			} else if errors.Is(err, mapper.ErrExists) {
				return nil
			}
			return err
		})
		wantEqual(t, len(winners), 1)
		wantEqual(t, fetch(t, c, 1).Name, <-winners)
	})
}

func TestPlainCallsCostOneRequest(t *testing.T) {
	db, store := mockedDB(t)
	ctx := t.Context()
	c := keyedAs[int](t, db, "notes")
	ok(t, c.Put(ctx, &named[int]{ID: 1}, &named[int]{ID: 2}))
	ok(t, c.Insert(ctx, &named[int]{ID: 3}))
	ok(t, errorOf(c.GetMany(ctx, []int{1, 2, 3})))
	ok(t, errorOf(c.GetMany(ctx, nil)))
	ok(t, c.Delete(ctx, 1, 2))
	wantCalls(t, store, "commit notes 2; commit notes 1; get notes 3; commit notes 2")
}

func TestAVersionMustMatchAndIsRaised(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		ctx := t.Context()
		articles := register[article, int](t, db)
		a := &article{}
		ok(t, articles.Put(ctx, a))
		stale := *a
		fresh := &article{}
		ok(t, articles.Put(ctx, a))
		wantEqual(t, a.Version, 2)

		err := articles.Put(ctx, fresh, a, &stale)
		fails(t, err, mapper.ErrConflict, "version 1", "has 3")
		wantPlace(t, err, "articles", 1, "Version")
		wantEqual(t, []article{*fresh, *a, stale}, []article{{}, {ID: 1, Version: 2}, {ID: 1, Version: 1}})
		wantEqual(t, fetchAll(t, articles), []*article{a})

		fails(t, articles.Put(ctx, &article{ID: 1}), mapper.ErrConflict)
		fails(t, articles.Insert(ctx, &article{Version: 3}), mapper.ErrConflict)
		ok(t, articles.Delete(ctx, 1))
		fails(t, articles.Put(ctx, a), mapper.ErrConflict, "was deleted")
	})
}

func TestAVersionDoesNotWrapAround(t *testing.T) {
	db, _ := mockedDB(t)
	c := register[holder[uint8], int](t, db, mapper.Tag("V", "version"))
	v := &holder[uint8]{ID: 1}
	for range math.MaxUint8 {
		ok(t, c.Put(t.Context(), v))
	}
	fails(t, c.Put(t.Context(), v), mapper.ErrTooLarge, "field V", "widen")
	wantEqual(t, v.V, math.MaxUint8)
}

func TestModify(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		ctx := t.Context()
		articles := register[article, int](t, db)
		ok(t, articles.Put(ctx, &article{Title: "a"}))
		modify := func(key int, change func(*article), result error) error {
			return errorOf(articles.Modify(ctx, key, func(a *article) error { change(a); return result }))
		}
		fails(t, modify(9, func(*article) { t.Error("called for a missing record") }, nil), mapper.ErrNotFound)
		fails(t, modify(1, func(a *article) { a.ID = 2 }, nil), mapper.ErrInvalid, "field ID", "change the key")
		fails(t, modify(1, func(a *article) { a.ID = 0 }, nil), mapper.ErrInvalid, "change the key")
		fails(t, modify(1, func(a *article) { a.Version = 7 }, nil), mapper.ErrConflict)
		fails(t, modify(1, func(a *article) { a.Title = "rude" }, nil), errRude)
		wantEqual(t, modify(1, func(a *article) { a.Views = 1 }, errHoarse), errHoarse)
		func() {
			defer func() { wantEqual(t, recover(), "boom") }()
			_ = modify(1, func(*article) { panic("boom") }, nil)
		}()

		got, err := articles.Modify(ctx, 1, func(a *article) error { a.Title = ""; return nil })
		ok(t, err)
		wantEqual(t, got, &article{ID: 1, Version: 2})
		wantEqual(t, fetchAll(t, articles), []*article{got})
	})
}

func TestConcurrentModificationsAllCount(t *testing.T) {
	eachStore(t, func(t *testing.T, store stores.Store) {
		programs := []*mapper.Collection[article, int]{register[article, int](t, newDB(t, store)), register[article, int](t, newDB(t, store))}
		ok(t, programs[0].Put(t.Context(), &article{}))
		together(t, 20, func(i int) error {
			return errorOf(programs[i%2].Modify(t.Context(), 1, func(a *article) error { a.Views++; return nil }))
		})
		wantEqual(t, fetch(t, programs[0], 1), &article{ID: 1, Version: 21, Views: 20})
	})
}

func TestANilFunctionIsInvalid(t *testing.T) {
	db, _ := mockedDB(t)
	ctx := t.Context()
	articles := register[article, int](t, db)
	ok(t, articles.Put(ctx, &article{}))
	for _, err := range []error{errorOf(articles.Modify(ctx, 1, nil)), errorOf(articles.Import(ctx, nil)), db.Update(ctx, nil), db.View(ctx, nil)} {
		fails(t, err, mapper.ErrInvalid, "nil")
	}
}

func TestValidateRefusesAWrite(t *testing.T) {
	db, _ := mockedDB(t)
	articles := register[article, int](t, db)
	polite := &article{}
	err := articles.Put(t.Context(), polite, &article{Title: "rude"})
	fails(t, err, mapper.ErrInvalid, "articles")
	fails(t, err, errRude)
	wantEqual(t, polite, &article{})
	wantCount(t, articles, 0)
}

func TestAWritePastTheStoresLimitsWritesNothing(t *testing.T) {
	eachAtomicStore(t, func(t *testing.T, store stores.Store) {
		ctx := t.Context()
		caps := store.Capabilities()
		articles := register[article, int](t, newDB(t, store))
		// Limits that are too high to reach quickly are left to the store's own tests.
		many := make([]*article, min(caps.MaxBatchOps, 200))
		for i := range many {
			many[i] = &article{}
		}
		if err := articles.Put(ctx, many...); len(many) < caps.MaxBatchOps {
			ok(t, err)
			wantCount(t, articles, len(many))
		} else {
			fails(t, err, mapper.ErrTooLarge, "limit")
			wantEqual(t, many[0], &article{})
			wantCount(t, articles, 0)
		}
		large := &article{Title: strings.Repeat("x", min(caps.MaxValue, 2<<20))}
		if err := articles.Put(ctx, large); len(large.Title) < caps.MaxValue {
			ok(t, err)
			wantEqual(t, fetch(t, articles, large.ID).Title == large.Title, true)
		} else {
			fails(t, err, mapper.ErrTooLarge, "articles", "limit")
			wantEqual(t, large.ID, 0)
		}
	})
}

func TestAFailedCommitRestoresTheStruct(t *testing.T) {
	db, store := mockedDB(t)
	articles := register[article, int](t, db)
	a := &article{}
	store.On(mock.Commit).Fail(nil)
	fails(t, articles.Put(t.Context(), a), mock.ErrInjected)
	wantEqual(t, a, &article{})
	wantCount(t, articles, 0)

	fails(t, db.Update(t.Context(), func(ctx context.Context) error {
		ok(t, articles.Put(ctx, a))
		wantEqual(t, []bool{a.ID > 0, a.Version == 1}, []bool{true, true})
		return errRude
	}), errRude)
	wantEqual(t, a, &article{})

	store.On(mock.Commit).Times(3).Conflict()
	ok(t, articles.Put(t.Context(), a))
	wantEqual(t, a.Version, 1)
	wantEqual(t, fetchAll(t, articles), []*article{a})
}

func TestAnUnknownOutcomeKeepsTheKeyAndIsNotRetried(t *testing.T) {
	db, store := mockedDB(t)
	articles := register[article, int](t, db)
	a := &article{Title: "a"}
	store.On(mock.Commit).FailAfter(nil)
	fails(t, articles.Put(t.Context(), a), mapper.ErrUnknownOutcome)
	wantEqual(t, store.Calls().Count(mock.Commit), 1)
	wantEqual(t, fetch(t, articles, a.ID).Title, "a")
	fails(t, articles.Put(t.Context(), a), mapper.ErrConflict) // the repeat does not pass for a new write

	store.On(mock.Commit).FailAfter(nil)
	fails(t, errorOf(articles.Modify(t.Context(), a.ID, func(a *article) error { a.Views++; return nil })), mapper.ErrUnknownOutcome)
	wantEqual(t, fetch(t, articles, a.ID).Views, 1)
}
