package join_test

import (
	"testing"

	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/engine/join"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/testing/enginetest"
	"github.com/kvmap/kvmap/lazy"
	"github.com/kvmap/kvmap/mock"
)

type author struct {
	_      struct{} `kv:"entity=authors"`
	ID     int64    `kv:"key"`
	Latest []*book  `kv:"backref=AuthorID,order=-Year,limit=2"`
}

type book struct {
	_        struct{} `kv:"entity=books"`
	ID       int64    `kv:"key"`
	Year     int
	AuthorID int64           `kv:"ref=authors,index"`
	Author   *author         `kv:"join=AuthorID"`
	CitedIDs []int64         `kv:"ref=books"`
	Cited    lazy.Many[book] `kv:"join=CitedIDs"`
}

// library has authors 1 and 2, and four books. Book 4 refers to records that do not exist.
type library struct {
	store   *mock.Store
	authors *engine.Collection
	books   *engine.Collection
}

func newLibrary(t *testing.T) library {
	l := library{store: mock.NewStore()}
	db := engine.New(l.store)
	l.authors = enginetest.Register[author](t, db)
	l.books = enginetest.Register[book](t, db)
	enginetest.Want(t, l.authors.Put(t.Context(), mem.Untyped([]*author{{ID: 1}, {ID: 2}}), nil, false), nil)
	enginetest.Want(t, l.books.Put(t.Context(), mem.Untyped([]*book{
		{ID: 1, Year: 2001, AuthorID: 1},
		{ID: 2, Year: 2003, AuthorID: 1, CitedIDs: []int64{1}},
		{ID: 3, Year: 2002, AuthorID: 1},
		{ID: 4, Year: 2004, AuthorID: 9, CitedIDs: []int64{3, 9, 1}},
	}), nil, false), nil)
	return l
}

func list[T any](t *testing.T, c *engine.Collection, paths ...string) []*T {
	q := engine.Query{Collection: c, With: enginetest.Must(c.Extend(nil, paths))}
	return mem.Typed[T](enginetest.Must(q.List(t.Context())))
}

func idsOf(books []*book) (ids []int64) {
	for _, b := range books {
		ids = append(ids, b.ID)
	}
	return ids
}

func TestTheJoinsOfALevelShareOneGet(t *testing.T) {
	l := newLibrary(t)
	for gets, paths := range [][]string{nil, {"Author", "Cited"}, {"Author", "Cited.Author"}} {
		calls := enginetest.CallsOf(l.store, func() { list[book](t, l.books, paths...) })
		enginetest.Equal(t, calls.Count(mock.Get), gets)
	}
}

func TestAJoinKeepsTheOrderOfItsKeysAndLeavesOutThoseThatAreGone(t *testing.T) {
	last := list[book](t, newLibrary(t).books, "Author", "Cited")[3]
	enginetest.Equal(t, last.Author, nil)
	enginetest.Equal(t, idsOf(last.Cited.Peek()), []int64{3, 1})
}

func TestOwnersDoNotShareARelatedStruct(t *testing.T) {
	books := list[book](t, newLibrary(t).books, "Author")
	enginetest.Equal(t, books[0].Author, &author{ID: 1})
	enginetest.Equal(t, books[1].Author, &author{ID: 1})
	if books[0].Author == books[1].Author {
		t.Error("two books have one struct for their author")
	}
}

func TestABackrefHasItsOrderAndLimit(t *testing.T) {
	authors := list[author](t, newLibrary(t).authors, "Latest")
	enginetest.Equal(t, idsOf(authors[0].Latest), []int64{2, 3})
	enginetest.Equal(t, len(authors[1].Latest), 0)
}

func TestTheLazyFieldsOfOneReadLoadTogether(t *testing.T) {
	l := newLibrary(t)
	books := list[book](t, l.books)
	enginetest.Equal(t, books[1].Cited.Loaded(), false)
	calls := enginetest.CallsOf(l.store, func() {
		enginetest.Equal(t, idsOf(enginetest.Must(books[1].Cited.Get(t.Context()))), []int64{1})
		enginetest.Equal(t, idsOf(enginetest.Must(books[3].Cited.Get(t.Context()))), []int64{3, 1})
	})
	enginetest.Equal(t, calls.Count(mock.Get), 1)
}

func TestALazyFieldThatFailedToLoadTriesAgain(t *testing.T) {
	l := newLibrary(t)
	cited := &list[book](t, l.books)[1].Cited
	l.store.On(mock.Get).Fail(nil)
	_, err := cited.Get(t.Context())
	enginetest.Want(t, err, mock.ErrInjected)
	enginetest.Equal(t, idsOf(enginetest.Must(cited.Get(t.Context()))), []int64{1})
}

func TestExtendMergesPathsAndLeavesItsTreeAlone(t *testing.T) {
	books := newLibrary(t).books
	first := enginetest.Must(books.Extend(nil, []string{"Cited.Author"}))
	second := enginetest.Must(books.Extend(first, []string{"Cited.Cited", "Cited"}))
	enginetest.Equal(t, len(second), 1)
	enginetest.Equal(t, len(second[0].Next), 2)
	enginetest.Equal(t, len(first[0].Next), 1)
}

func TestExtendRefusesAPathThatIsUnknownOrTooLong(t *testing.T) {
	books := newLibrary(t).books
	_, err := books.Extend(nil, []string{"Author.Lates"})
	enginetest.Want(t, err, errs.ErrInvalid)

	path := "Cited"
	for range join.MaxDepth - 1 {
		path += ".Cited"
	}
	_, err = books.Extend(nil, []string{path})
	enginetest.Want(t, err, nil)
	_, err = books.Extend(nil, []string{path + ".Cited"})
	enginetest.Want(t, err, errs.ErrTooLarge)
}
