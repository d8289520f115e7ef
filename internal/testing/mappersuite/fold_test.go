package mappersuite_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"

	"google.golang.org/protobuf/types/known/apipb"

	_ "github.com/kvmap/kvmap/codec/protobuf"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

type foldHome struct {
	City string
	Zip  int
}

type subscriber struct {
	_      struct{} `kv:"entity=subscribers"`
	ID     int      `kv:"key"`
	Tenant int
	Email  string
	Nick   *string
	Labels []string
	Home   foldHome
}

func subscriberIDs(t *testing.T, q mapper.Query[subscriber]) []int {
	t.Helper()
	found, err := q.List(t.Context())
	ok(t, err)
	return qEach(found, func(s *subscriber) int { return s.ID })
}

func TestFoldIgnoresCaseAndNormalizationWithOrWithoutAnIndex(t *testing.T) {
	for name, tag := range map[string]string{"scan": "fold", "index": "fold,index"} {
		t.Run(name, func(t *testing.T) {
			db, _ := mockedDB(t)
			c := register[subscriber, int](t, db, mapper.Tag("Email", tag), mapper.Tag("Nick", tag), mapper.Tag("Labels", tag),
				mapper.Tag("Home.City", tag), mapper.Tag("_", "index=Home"))
			first := &subscriber{ID: 1, Email: "Zoe\u0308@X.org", Nick: new("Straße"), Labels: []string{"Go", "GO"}, Home: foldHome{"OSLO", 1}}
			ok(t, c.Put(t.Context(), first, &subscriber{ID: 2, Email: "ada@x.org"}, &subscriber{ID: 3, Email: "Bob@x.org"}))

			for _, cond := range []mapper.Cond{
				mapper.Eq("Email", "ZOË@x.ORG"), mapper.In("Email", "zoë@x.org", "ZOË@X.ORG"), mapper.Prefix("Email", "zOË"),
				mapper.Gt("Email", "BOB@X.ORG"), mapper.Eq("Nick", "STRASSE"), mapper.Ne("Nick", nil), mapper.Contains("Labels", "gO"),
				mapper.Eq("Home.City", "Oslo"), mapper.Eq("Home", foldHome{"oslo", 1}),
			} {
				wantEqual(t, subscriberIDs(t, c.Where(cond)), []int{1})
			}
			wantCount(t, c, 0, mapper.Eq("Email", "zoe@x.org"))
			wantEqual(t, subscriberIDs(t, c.Where().OrderBy("Email")), []int{2, 3, 1})
			wantEqual(t, fetch(t, c, 1), first)
			wantSound(t, db)
		})
	}
}

func TestAddingFoldRebuildsTheIndexesOrChangesNothing(t *testing.T) {
	eachAtomicStore(t, func(t *testing.T, store stores.Store) {
		ctx := t.Context()
		db := newDB(t, store)
		old := register[subscriber, int](t, db, mapper.Tag("Email", "index"), mapper.Tag("_", "unique=Tenant+Email"))
		ok(t, old.Put(ctx, &subscriber{ID: 1, Email: "Ada@x.org"}, &subscriber{ID: 2, Email: "ada@x.org"}))

		// This program declares neither index, and both are rebuilt.
		fold := mapper.Tag("Email", "fold")
		fails(t, registerError[subscriber, int](t, db, fold), mapper.ErrExists, "subscribers 1", "subscribers 2", "Tenant+Email")
		wantCount(t, old, 1, mapper.Eq("Email", "ada@x.org"))
		ok(t, old.Put(ctx, &subscriber{ID: 3, Email: "ADA@x.org"}))
		wantIndexEntries(t, store, 6)

		ok(t, old.Delete(ctx, 2, 3))
		folded := register[subscriber, int](t, db, fold)
		byEmail := folded.Where(mapper.Eq("Email", "ADA@X.ORG"))
		wantEqual(t, subscriberIDs(t, byEmail), []int{1})
		wantEqual(t, byEmail.Explain(), "subscribers: scan index Email (1 range)")
		wantIndexEntries(t, store, 2)

		// The program without the tag keeps it up.
		fails(t, old.Put(ctx, &subscriber{ID: 2, Email: "ada@x.org"}), mapper.ErrExists, "subscribers 1")
		ok(t, old.Put(ctx, &subscriber{ID: 1, Email: "ada@X.org"}))
		wantSound(t, db)
	})
}

func wantIndexEntries(t *testing.T, store stores.Store, want int) {
	t.Helper()
	spaces, err := store.Spaces(t.Context())
	ok(t, err)
	entries := 0
	for _, space := range spaces {
		if strings.HasPrefix(space, "subscribers$") {
			entries += len(storedEntries(t, store, space))
		}
	}
	wantEqual(t, entries, want)
}

func TestAddingFoldResumesAfterAFailureAtAnyCommit(t *testing.T) {
	errCut := errors.New("cut")
	for commits := 0; ; commits++ {
		store := mock.NewStore()
		db := newDB(t, store)
		old := register[subscriber, int](t, db, mapper.Tag("Email", "unique"), mapper.Tag("_", "index=Tenant+Email"))
		ok(t, old.Put(t.Context(), &subscriber{ID: 1, Email: "Ada"}, &subscriber{ID: 2, Email: "Bob"}))

		fold := mapper.Tag("Email", "unique,fold")
		cut := newDB(t, &failsAfterCommits{Store: store.Reopen(), left: commits, err: errCut})
		err := registerError[subscriber, int](t, cut, fold)
		if err == nil {
			return
		}
		fails(t, err, errCut)
		ok(t, old.Put(t.Context(), &subscriber{ID: 3, Email: "Cy"}))
		wantCount(t, old, 1, mapper.Eq("Email", "Cy"))

		wantCount(t, register[subscriber, int](t, db, fold), 3, mapper.In("Email", "ADA", "bob", "cY"))
		wantIndexEntries(t, store, 6)
		wantSound(t, db)
	}
}

func TestFoldAndWordsAreRefusedWhereTheyCannotWork(t *testing.T) {
	type pair struct{ A, B string }
	type row struct {
		_     struct{} `kv:"entity=rows"`
		ID    pair     `kv:"key"`
		Owner string
		Raw   []byte
		N     int
	}
	db, _ := mockedDB(t)
	for _, bad := range [][3]string{
		{"ID.A", "fold", "a key is compared exactly"},
		{"Owner", "fold,ref=owners", "a ref holds keys"},
		{"N", "fold", "needs a string"},
		{"Raw", "fold", "needs a string"},
		{"N", "words", "needs a string"},
	} {
		fails(t, registerError[row, pair](t, db, mapper.Tag(bad[0], bad[1])), mapper.ErrInvalid, "field "+bad[0], bad[2])
	}
	register[row, pair](t, db, mapper.Tag("Owner", "ref=owners"))
	fails(t, registerError[row, pair](t, db, mapper.Tag("Owner", "fold")), mapper.ErrInvalid, "field Owner", "a ref holds keys")
}

// failsAfterCommits refuses every commit after some number, as if its process had died.
type failsAfterCommits struct {
	stores.Store
	left int
	err  error
}

func (s *failsAfterCommits) Commit(ctx context.Context, b *stores.Batch) error {
	if s.left == 0 {
		return s.err
	}
	s.left--
	return s.Store.Commit(ctx, b)
}

func TestAReaderWithTheOldSchemaNeverMissesARecordAfterFold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := mock.NewStore()
		old := register[subscriber, int](t, newDB(t, store.Shared()), mapper.Tag("Email", "index"))
		ok(t, old.Put(t.Context(), &subscriber{ID: 1, Email: "Ada"}))
		register[subscriber, int](t, newDB(t, store.Shared()), mapper.Tag("Email", "fold"))

		// The index that this read plans with is gone.
		fails(t, errorOf(old.Where(mapper.Eq("Email", "Ada")).List(t.Context())), mapper.ErrSchema, "read again")
		wantCount(t, old, 1, mapper.Eq("Email", "ADA"))
	})
}

func TestFoldAndWordsWorkInAProtobufMessage(t *testing.T) {
	db, _ := mockedDB(t)
	c := register[apipb.Mixin, string](t, db, mapper.Tag("_", "entity=mixins"), mapper.Tag("Name", "key"), mapper.Tag("Root", "unique,fold,words"))
	ok(t, c.Put(t.Context(), &apipb.Mixin{Name: "a", Root: "Red Fox"}))
	wantCount(t, c, 1, mapper.Eq("Root", "red fox"))
	wantCount(t, c, 1, mapper.Match("Root", "fox red"))
	wantSound(t, db)
}

func TestFoldAppliesToDescendingPartsAndTheConditionsOfIndexes(t *testing.T) {
	db, _ := mockedDB(t)
	indexes := []mapper.RegisterOption{mapper.Index("-Email+Tenant"), mapper.Unique("Tenant", mapper.Eq("Email", "Admin"))}
	c := register[subscriber, int](t, db, indexes...)
	ok(t, c.Put(t.Context(), &subscriber{ID: 1, Email: "ADMIN"}, &subscriber{ID: 2, Email: "Zoe"}, &subscriber{ID: 3, Email: "bob"}))
	c = register[subscriber, int](t, db, append(indexes, mapper.Tag("Email", "fold"))...)
	wantEqual(t, subscriberIDs(t, c.Where().OrderBy("-Email", "Tenant")), []int{2, 3, 1})
	fails(t, c.Put(t.Context(), &subscriber{ID: 4, Email: "admin"}), mapper.ErrExists, "subscribers 1")
	wantSound(t, db)
}
