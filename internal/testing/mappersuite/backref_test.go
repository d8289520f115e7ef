package mappersuite_test

import (
	"context"
	"errors"
	"testing"

	"github.com/kvmap/kvmap/lazy"
	"github.com/kvmap/kvmap/mapper"
)

type qAuthor struct {
	_        struct{}         `kv:"entity=authors"`
	ID       int              `kv:"key,auto"`
	Books    lazy.Many[qBook] `kv:"backref=AuthorID"`
	Latest   []*qBook         `kv:"backref=AuthorID,order=-Year,limit=3"`
	Shortest []*qBook         `kv:"backref=AuthorID,order=Pages,limit=2"`
	Edited   []*qBook         `kv:"backref=Editors"`
	Bio      *qBio            `kv:"backref=AuthorID"`
}

type qBook struct {
	_           struct{} `kv:"entity=books,index=AuthorID+Year"`
	ID          int      `kv:"key,auto"`
	AuthorID    int      `kv:"ref=authors"`
	Editors     []int    `kv:"ref=authors,index"`
	Year, Pages int
	Author      *qAuthor    `kv:"join=AuthorID"`
	Chapters    []*qChapter `kv:"backref=Key.Book"`
}

type qChapterKey struct {
	Book   int `kv:"ref=books,ondelete=cascade"`
	Number int
}

type qChapter struct {
	_   struct{}    `kv:"entity=chapters"`
	Key qChapterKey `kv:"key"`
}

type qBio struct {
	_        struct{} `kv:"entity=bios"`
	ID       int      `kv:"key,auto"`
	AuthorID int      `kv:"ref=authors,unique"`
}

// qLibrary has ten authors. Author a has the books 10a+1 to 10a+5.
func qLibrary(t *testing.T, db *mapper.DB) (*mapper.Collection[qAuthor, int], *mapper.Collection[qBook, int]) {
	t.Helper()
	authors := register[qAuthor, int](t, db)
	books := register[qBook, int](t, db)
	qImport(t, authors, 10, func(i int) *qAuthor { return &qAuthor{ID: i + 1} })
	qImport(t, books, 50, func(i int) *qBook {
		author := i/5 + 1
		n := i % 5
		return &qBook{ID: 10*author + n + 1, AuthorID: author, Year: []int{5, 9, 1, 5, 5}[n], Pages: []int{7, 3, 2, 9, 3}[n]}
	})
	return authors, books
}

func TestABackrefHasItsOrderAndLimitForEachParent(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		authors, _ := qLibrary(t, db)
		all, err := authors.With("Books", "Latest", "Shortest", "Edited", "Bio").Where().List(t.Context())
		ok(t, err)
		qEqual(t, len(all), 10)
		for _, a := range all {
			base := 10 * a.ID
			qEqual(t, qIDs(a.Books.Peek()), qRange(base+1, base+5))
			qEqual(t, qIDs(a.Latest), []int{base + 2, base + 5, base + 4})
			qEqual(t, qIDs(a.Shortest), []int{base + 3, base + 2})
			qEqual(t, len(a.Edited), 0)
			qEqual(t, a.Bio, nil)
		}
	})
}

func TestABackrefLevelCostsOneScanAndOneGet(t *testing.T) {
	store, db := qMock(t)
	authors, _ := qLibrary(t, db)
	var all []*qAuthor
	list := func(joins ...string) func() error {
		return func() (err error) { all, err = authors.With(joins...).Where().List(t.Context()); return err }
	}
	qCalls(t, store, "scan, scan, get 30", list("Latest"))
	qCalls(t, store, "scan, scan, get 50", list("Latest", "Shortest", "Bio"))
	qCalls(t, store, "scan, scan, get 30, get 10", list("Latest.Author"))
	qCalls(t, store, "scan, get 50", func() error {
		for _, a := range all {
			books, err := a.Books.Get(t.Context())
			ok(t, err)
			qEqual(t, len(books), 5)
		}
		return nil
	})
}

func TestAFilterSeesJoinsAndOnlyItsResultsLoadLater(t *testing.T) {
	store, db := qMock(t)
	authors, _ := qLibrary(t, db)
	early := authors.With("Latest").Where().Filter(func(a *qAuthor) bool { return a.Latest[0].ID < 30 })
	qFinds(t, early, 1, 2)
	found, err := early.List(t.Context())
	ok(t, err)
	qCalls(t, store, "scan, get 10", func() error { _, err := found[0].Books.Get(t.Context()); return err })
}

func TestABackrefSeesItsTransactionsWrites(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		authors, books := qLibrary(t, db)
		ok(t, db.Update(t.Context(), func(ctx context.Context) error {
			ok(t, errors.Join(books.Delete(ctx, 12, 15), books.Put(ctx, &qBook{ID: 14, AuthorID: 2, Year: 7}, &qBook{ID: 19, AuthorID: 1, Year: 2})))
			two, err := authors.With("Latest").GetMany(ctx, []int{1, 2})
			ok(t, err)
			qEqual(t, qIDs(two[0].Latest), []int{11, 19, 13})
			qEqual(t, qIDs(two[1].Latest), []int{22, 14, 25})
			return nil
		}))
	})
}

func TestSavingThroughABackrefPointsTheChildrenAtTheParent(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		ctx := t.Context()
		authors, books := qLibrary(t, db)
		a := &qAuthor{Bio: &qBio{}, Edited: []*qBook{{ID: 11, AuthorID: 1, Editors: []int{2, 2}}}}
		a.Books.Set([]*qBook{{Chapters: []*qChapter{{Key: qChapterKey{Number: 2}}, {Key: qChapterKey{Number: 1}}}}, {ID: 21}})
		ok(t, authors.Saving("Books.Chapters", "Bio", "Edited").Put(ctx, a))
		fresh := a.Books.Peek()[0].ID

		a.Books.Set(nil) // children that are left out are not touched
		ok(t, authors.Saving("Books").Put(ctx, a))
		both, err := authors.With("Books.Chapters", "Bio", "Edited").GetMany(ctx, []int{a.ID, 2})
		ok(t, err)
		qEqual(t, qIDs(both[0].Books.Peek()), []int{21, fresh})
		qEqual(t, qEach(both[0].Books.Peek()[1].Chapters, func(c *qChapter) qChapterKey { return c.Key }), []qChapterKey{{fresh, 1}, {fresh, 2}})
		qEqual(t, both[0].Bio, &qBio{ID: a.Bio.ID, AuthorID: a.ID})
		qEqual(t, both[0].Edited[0].Editors, []int{2, 2, a.ID})
		qEqual(t, qIDs(both[1].Edited), []int{11})
		qFinds(t, books.Where(mapper.Eq("AuthorID", 2)), 22, 23, 24, 25)

		ok(t, books.Delete(ctx, fresh))
		qCounts(t, register[qChapter, qChapterKey](t, db).Where(), 0)
		qSound(t, db)
	})
}

func TestPuttingAParentLeavesItsChildrenAlone(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		authors, books := qLibrary(t, db)
		a, err := authors.With("Books", "Latest").Get(t.Context(), 1)
		ok(t, err)
		ok(t, books.Put(t.Context(), &qBook{ID: 12, AuthorID: 1, Pages: 999}))
		ok(t, authors.Put(t.Context(), a))
		qFinds(t, books.Where(mapper.Eq("Pages", 999)), 12)
	})
}
