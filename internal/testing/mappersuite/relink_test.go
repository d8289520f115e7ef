package mappersuite_test

import (
	"context"
	"encoding/json"
	"sync"
	"testing"

	"github.com/kvmap/kvmap/lazy"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

type scribe struct {
	_    struct{} `kv:"entity=scribes"`
	ID   int      `kv:"key,auto"`
	Name string
}

type credit struct {
	ScribeID int     `kv:"ref=scribes"`
	Scribe   *scribe `kv:"join=ScribeID"`
}

type essay struct {
	_           struct{}          `kv:"entity=essays"`
	ID          int               `kv:"key,auto"`
	AuthorID    int               `kv:"ref=scribes"`
	Author      *scribe           `kv:"join=AuthorID"`
	EditorID    int               `kv:"ref=scribes"`
	Editor      lazy.One[scribe]  `kv:"join=EditorID"`
	ReaderIDs   []int             `kv:"ref=scribes"`
	Readers     []*scribe         `kv:"join=ReaderIDs"`
	ReviewerIDs []int             `kv:"ref=scribes"`
	Reviewers   lazy.Many[scribe] `kv:"join=ReviewerIDs"`
	Cover       credit
	Figures     []credit
}

var essayJoins = []string{"Author", "Editor", "Readers", "Reviewers", "Cover.Scribe", "Figures.Scribe"}

// essaysIn stores the scribes 1 to 4, and essay 1, whose references all lead to
// scribe 1. Its lists also hold 9, which does not exist.
func essaysIn(t *testing.T, db *mapper.DB) *mapper.Collection[essay, int] {
	t.Helper()
	ok(t, register[scribe, int](t, db).Put(t.Context(), &scribe{ID: 1, Name: "Ada"}, &scribe{ID: 2}, &scribe{ID: 3}, &scribe{ID: 4}))
	essays := register[essay, int](t, db)
	ok(t, essays.Put(t.Context(), &essay{
		ID: 1, AuthorID: 1, EditorID: 1, ReaderIDs: []int{9, 1}, ReviewerIDs: []int{1, 9},
		Cover: credit{ScribeID: 1}, Figures: []credit{{ScribeID: 1}},
	}))
	return essays
}

func (e *essay) referTo(key int) {
	e.AuthorID = key
	e.EditorID = key
	e.ReaderIDs = []int{key}
	e.ReviewerIDs = []int{key}
	e.Cover.ScribeID = key
	e.Figures[0].ScribeID = key
}

func (e *essay) join(s *scribe) {
	e.Author = s
	e.Editor.Set(s)
	e.Readers = []*scribe{s}
	e.Reviewers.Set([]*scribe{s})
	e.Cover.Scribe = s
	e.Figures[0].Scribe = s
}

func wantRefs(t *testing.T, e *essay, key int) {
	t.Helper()
	wantEqual(t, []any{e.AuthorID, e.EditorID, e.ReaderIDs, e.ReviewerIDs, e.Cover.ScribeID, e.Figures[0].ScribeID},
		[]any{key, key, []int{key}, []int{key}, key, key})
}

func wantJoined(t *testing.T, e *essay, key int) {
	t.Helper()
	s := &scribe{ID: key}
	wantEqual(t, []any{e.Author, e.Editor.Peek(), e.Readers, e.Reviewers.Peek(), e.Cover.Scribe, e.Figures[0].Scribe},
		[]any{s, s, []*scribe{s}, []*scribe{s}, s, s})
}

func modified[T any](t *testing.T, c *mapper.Collection[T, int], key int, change func(*T)) *T {
	t.Helper()
	v, err := c.Modify(t.Context(), key, func(v *T) error {
		change(v)
		return nil
	})
	ok(t, err)
	return v
}

func TestModifyReturnsTheRecordsThatTheChangedRefsName(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		essays := essaysIn(t, db).With(essayJoins...)
		wantJoined(t, modified(t, essays, 1, func(e *essay) { e.referTo(2) }), 2)
		wantEqual(t, modified(t, essays, 1, func(e *essay) { e.referTo(0) }).Author, nil)
		wantJoined(t, modified(t, essays, 1, func(e *essay) { e.referTo(3) }), 3)

		longer := modified(t, essays, 1, func(e *essay) { e.Figures = append(e.Figures, credit{ScribeID: 4}) })
		wantEqual(t, longer.Figures[1].Scribe, &scribe{ID: 4})
	})
}

func TestModifyWithSavingKeepsAChangedRef(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		essays := essaysIn(t, db).With(essayJoins...).Saving(essayJoins...)
		wantJoined(t, modified(t, essays, 1, func(e *essay) { e.referTo(2) }), 2)
		wantRefs(t, fetch(t, essays, 1), 2)
		modified(t, essays, 1, func(e *essay) { e.referTo(0) })
		wantRefs(t, fetch(t, essays, 1), 0)
	})
}

func TestModifyReloadsAJoinBelowASavedOne(t *testing.T) {
	db, _ := mockedDB(t)
	people := populate(t, db).With("Homes.Country").Saving("Homes")
	ok(t, register[country, string](t, db).Put(t.Context(), &country{Code: "sk"}))
	bob, err := people.Modify(t.Context(), 2, func(p *person) error {
		p.Homes[0].CountryCode = "sk"
		return nil
	})
	ok(t, err)
	wantEqual(t, bob.Homes[0].Country, &country{Code: "sk"})
}

func TestAChangedRefWinsOverAJoinThatIsAsStored(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		ctx := t.Context()
		essays := essaysIn(t, db).With(essayJoins...)
		saving := essays.Saving(essayJoins...)
		writes := []func(*essay) error{
			func(e *essay) error { return saving.Put(ctx, e) },
			func(e *essay) error { return essays.Put(ctx, e) },
			func(e *essay) error { return errorOf(saving.Import(ctx, generated(1, func(int) *essay { return e }))) },
		}
		for i, write := range writes {
			e := fetch(t, essays, 1)
			e.referTo(i + 2)
			ok(t, write(e))
			wantRefs(t, fetch(t, essays, 1), i+2)
			wantEqual(t, e.Author, nil)
			ok(t, saving.Put(ctx, e)) // the old records must not win now
			wantRefs(t, fetch(t, essays, 1), i+2)
			wantEqual(t, loaded(t, &e.Editor).ID, i+2)
		}
	})
}

func TestTheRecordsOfAnOutdatedJoinAreStillSaved(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		essays := essaysIn(t, db).With("Readers").Saving("Readers")
		e := fetch(t, essays, 1)
		e.Readers[0].Name = "Ada L."
		e.ReaderIDs = append(e.ReaderIDs, 2)
		ok(t, essays.Put(t.Context(), e))
		wantEqual(t, fetch(t, essays, 1).Readers, []*scribe{{ID: 1, Name: "Ada L."}, {ID: 2}})
	})
}

func TestAChangedJoinWinsOverARefThatIsAsStored(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		essays := essaysIn(t, db).With(essayJoins...).Saving(essayJoins...)
		e := fetch(t, essays, 1)
		e.join(&scribe{ID: 2})
		ok(t, essays.Put(t.Context(), e))
		wantRefs(t, fetch(t, essays, 1), 2)
		wantJoined(t, e, 2)

		e.join(&scribe{ID: 3})
		e.referTo(3)
		ok(t, essays.Put(t.Context(), e))
		wantRefs(t, fetch(t, essays, 1), 3)
	})
}

func TestAJoinAndARefThatBothChangedMustAgree(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		essays := essaysIn(t, db)
		for _, join := range essayJoins {
			e := fetch(t, essays, 1)
			e.referTo(2)
			e.join(&scribe{ID: 3})
			fails(t, essays.Saving(join).Put(t.Context(), e), mapper.ErrInvalid, "essays 1", "field "+join, "disagree")
			wantRefs(t, e, 2)
		}
		fails(t, essays.Saving("Author").Insert(t.Context(), &essay{AuthorID: 2, Author: &scribe{ID: 3}}), mapper.ErrInvalid, "AuthorID")
		wantCount(t, essays, 1)
	})
}

func TestAFailedWriteLeavesAnOutdatedJoinAsItWas(t *testing.T) {
	for _, store := range []*mock.Store{mock.NewStore(), mock.NewShardedStore()} {
		essays := essaysIn(t, newDB(t, store)).With(essayJoins...).Saving(essayJoins...)
		e := fetch(t, essays, 1)
		e.referTo(2)
		store.On(mock.Commit).In("essays").Fail(nil)
		fails(t, essays.Put(t.Context(), e), mock.ErrInjected)
		wantRefs(t, e, 2)
		wantEqual(t, []string{e.Author.Name, e.Editor.Peek().Name}, []string{"Ada", "Ada"})

		store.On(mock.Commit).In("essays").FailAfter(nil)
		fails(t, essays.Put(t.Context(), e), mapper.ErrUnknownOutcome)
		ok(t, essays.Put(t.Context(), e))
		wantRefs(t, fetch(t, essays, 1), 2)
	}
}

func TestAnEmptyRefBesideTheStoredRecordIsNotGuessedAt(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		ctx := t.Context()
		essays := essaysIn(t, db).With("Author", "Editor")
		saving := essays.Saving("Author", "Editor")
		e := fetch(t, essays, 1)
		e.AuthorID = 0
		fails(t, saving.Put(ctx, e), mapper.ErrInvalid, "field Author", "AuthorID", "nil")

		fresh := &essay{ID: 1, Author: &scribe{ID: 2}}
		fresh.Editor.Set(&scribe{ID: 1, Name: "Ada"})
		ok(t, saving.Put(ctx, fresh))
		e = fetch(t, essays, 1)
		wantEqual(t, []int{e.AuthorID, e.EditorID}, []int{2, 1})

		e.EditorID = 0 // a lazy field knows that it was read
		ok(t, saving.Put(ctx, e))
		e.AuthorID = 0
		ok(t, essays.Put(ctx, e))
		e = fetch(t, essays, 1)
		wantEqual(t, []int{e.AuthorID, e.EditorID}, []int{0, 0})
	})
}

func TestChangedRefsAreFoundInAListThatWasRearranged(t *testing.T) {
	db, _ := mockedDB(t)
	essays := essaysIn(t, db).With("Figures.Scribe").Saving("Figures.Scribe")
	e := &essay{ID: 1, Figures: []credit{{ScribeID: 1}, {ScribeID: 2}, {ScribeID: 3}}}
	ok(t, essays.Put(t.Context(), e))
	e = fetch(t, essays, 1)
	first := e.Figures[0]
	second := e.Figures[1]
	third := e.Figures[2]
	first.ScribeID = 2
	third.Scribe = &scribe{ID: 4}
	e.Figures = []credit{third, {Scribe: second.Scribe}, second, first}
	ok(t, essays.Put(t.Context(), e))
	wantEqual(t, fetch(t, register[essay, int](t, db), 1).Figures, []credit{{ScribeID: 4}, {ScribeID: 2}, {ScribeID: 2}, {ScribeID: 2}})

	e = fetch(t, essays, 1)
	e.Figures[0].ScribeID = 2
	e.Figures[1].ScribeID = 4
	fails(t, essays.Put(t.Context(), e), mapper.ErrInvalid, "field Figures.Scribe", "cannot tell")
}

func TestAJoinThatIsChangedAndNotSavedIsRefused(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		ctx := t.Context()
		essays := essaysIn(t, db)
		ada := &scribe{ID: 1, Name: "Ada"}
		for field, e := range map[string]essay{
			"Author": {Author: ada}, "Readers": {Readers: []*scribe{{}}},
			"Cover.Scribe": {Cover: credit{Scribe: ada}}, "Figures.Scribe": {Figures: []credit{{ScribeID: 2, Scribe: ada}}},
		} {
			fails(t, essays.Put(ctx, &e), mapper.ErrInvalid, "field "+field, "Saving")
			fails(t, essays.Insert(ctx, &e), mapper.ErrInvalid, "field "+field, "Saving")
			fails(t, errorOf(essays.Import(ctx, generated(1, func(int) *essay { return &e }))), mapper.ErrInvalid, "field "+field, "Saving")
		}
		var sent essay
		ok(t, json.Unmarshal([]byte(`{"Editor":{"ID":1}}`), &sent))
		fails(t, essays.Put(ctx, &sent), mapper.ErrInvalid, "field Editor", "Saving")
		fails(t, errorOf(essays.With("Readers").Modify(ctx, 1, func(e *essay) error {
			e.Readers = e.Readers[:0]
			return nil
		})), mapper.ErrInvalid, "field Readers", "Saving")
		wantCount(t, essays, 1)

		ok(t, essays.Put(ctx, &essay{AuthorID: 1, Author: ada}))
		whole := fetch(t, essays.With(essayJoins...), 1)
		ok(t, essays.Put(ctx, whole))
		wantEqual(t, []any{whole.ReaderIDs, whole.Readers}, []any{[]int{9, 1}, []*scribe{ada}})
		whole.ID = 0
		ok(t, essays.Insert(ctx, whole))
	})
}

func TestAJoinWhoseTargetTheTransactionDeletedIsUnchanged(t *testing.T) {
	db, _ := mockedDB(t)
	essays := essaysIn(t, db).With("Readers")
	scribes := register[scribe, int](t, db)
	ok(t, db.Update(t.Context(), func(ctx context.Context) error {
		ok(t, scribes.Delete(ctx, 1))
		e, err := essays.Get(ctx, 1)
		ok(t, err)
		return essays.Put(ctx, e)
	}))
}

func TestJoinsThatAgreeWithTheirRefsCostNoRead(t *testing.T) {
	db, store := mockedDB(t)
	essays := essaysIn(t, db).With("Author", "Editor")
	e := fetch(t, essays, 1)
	store.ResetCalls()
	ok(t, essays.Put(t.Context(), e))
	ok(t, essays.Saving("Author", "Editor").Put(t.Context(), e))
	ok(t, essays.Saving("Author").Put(t.Context(), &essay{ID: 2, Author: &scribe{}}))
	wantCalls(t, store, "commit essays 1; commit essays,scribes 2; commit essays,scribes 2")
}

func TestSavingOneJoinUnloadsAnotherOfTheSameRef(t *testing.T) {
	db, _ := mockedDB(t)
	people := populate(t, db).With("Homes")
	bob := fetch(t, people, 2)
	bob.Addresses.Set([]*address{{Street: "new"}})
	ok(t, people.Saving("Addresses").Put(t.Context(), bob))
	ok(t, people.Saving("Homes").Put(t.Context(), bob))
	wantEqual(t, streets(fetch(t, people, 2).Homes), "new")
}

func TestAChildsChangedRefWinsOverTheBackrefThatItWasIn(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		ctx := t.Context()
		authors, books := qLibrary(t, db)
		ok(t, books.Put(ctx, &qBook{ID: 99, Editors: []int{3, 4}}))
		for i, join := range []string{"Books", "Books.Author"} {
			saving := authors.With(join).Saving(join)
			a := fetch(t, saving, 1)
			moved := a.Books.Peek()[0]
			moved.AuthorID = 2
			ok(t, saving.Put(ctx, a))
			ok(t, saving.Put(ctx, a))
			wantEqual(t, []int{fetch(t, books, moved.ID).AuthorID, len(a.Books.Peek())}, []int{2, 4 - i})
		}
		a := modified(t, authors.With("Latest", "Edited").Saving("Latest", "Edited"), 3, func(a *qAuthor) {
			a.Latest[0].AuthorID = 0
			a.Edited[0].Editors = []int{4}
		})
		wantEqual(t, []any{fetch(t, books, 32).AuthorID, fetch(t, books, 99).Editors, len(a.Edited)}, []any{0, []int{4}, 0})
		qSound(t, db)
	})
}

func TestAChildMovesToTheBackrefThatItIsPutIn(t *testing.T) {
	db, _ := mockedDB(t)
	authors, books := qLibrary(t, db)
	book := fetch(t, books.With("Author"), 11)
	book.AuthorID = 3
	fails(t, authors.Saving("Latest").Put(t.Context(), &qAuthor{ID: 2, Latest: []*qBook{book}}), mapper.ErrInvalid, "field Latest", "books 11", "disagree")

	book.AuthorID = 1
	ok(t, authors.Saving("Latest").Put(t.Context(), &qAuthor{ID: 2, Latest: []*qBook{book}}))
	ok(t, books.Saving("Author").Put(t.Context(), book))
	wantEqual(t, fetch(t, books, 11).AuthorID, 2)
}

func TestABackrefThatIsChangedAndNotSavedIsRefused(t *testing.T) {
	db, _ := mockedDB(t)
	authors, books := qLibrary(t, db)
	fails(t, authors.Put(t.Context(), &qAuthor{Bio: &qBio{}}), mapper.ErrInvalid, "field Bio", "Saving")
	for _, added := range []*qBook{{AuthorID: 1}, fetch(t, books, 21)} {
		a := fetch(t, authors.With("Latest"), 1)
		a.Latest = append(a.Latest, added)
		fails(t, authors.Put(t.Context(), a), mapper.ErrInvalid, "field Latest", "Saving")
	}
}

func TestModifyComparesALinkWithTheRecordThatItRead(t *testing.T) {
	eachStore(t, func(t *testing.T, store stores.Store) {
		essays := essaysIn(t, newDB(t, store)).With("Author")
		theirs := register[essay, int](t, newDB(t, store))
		var overtake sync.Once
		e := modified(t, essays, 1, func(e *essay) {
			overtake.Do(func() { ok(t, theirs.Put(t.Context(), &essay{ID: 1, AuthorID: 3})) })
			e.AuthorID = 2
		})
		wantEqual(t, e.Author, &scribe{ID: 2})
	})
}

func TestTheTargetsThatJoinsLeaveOutAreLookedUpTogether(t *testing.T) {
	ctx := t.Context()
	db, store := mockedDB(t)
	essays := essaysIn(t, db)
	for id := 2; id <= 20; id++ {
		ok(t, essays.Put(ctx, &essay{ID: id, ReaderIDs: []int{1, 100 + id}}))
	}
	all, err := essays.With("Readers").Where().List(ctx)
	ok(t, err)

	store.ResetCalls()
	ok(t, essays.Put(ctx, all...))
	wantEqual(t, store.Calls()[0].Keys, 20)
	wantEqual(t, len(store.Calls()), 2)
	wantEqual(t, len(all[19].Readers), 1)
}
