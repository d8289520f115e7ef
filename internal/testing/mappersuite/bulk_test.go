package mappersuite_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

// spied shows each bulk get and commit to a function first, which may change their keys.
type spied struct {
	stores.Store
	get    func(keys []stores.Key)
	commit func(b *stores.Batch)
}

func (s spied) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	keys = slices.Clone(keys)
	if s.get != nil {
		s.get(keys)
	}
	return s.Store.Get(ctx, keys, visit)
}

func (s spied) Commit(ctx context.Context, b *stores.Batch) error {
	if s.commit != nil {
		s.commit(b)
	}
	return s.Store.Commit(ctx, b)
}

func TestABuildWritesEachCommitToOnePartOfTheIndex(t *testing.T) {
	const n = 8000
	store, db := qMock(t)
	qPosts(t, db, n)
	topics := 0 // that each commit touches, summed
	register[qPost, int](t, newDB(t, spied{Store: store.Reopen(), commit: func(b *stores.Batch) {
		touched := map[string]bool{}
		for _, w := range b.Writes {
			if w.Space == "posts$1" {
				touched[string(w.Key[:2])] = true
			}
		}
		topics += len(touched)
	}}), qTopicIndex)
	if topics > 50 { // in the order of the keys, each of nine commits would touch all ten
		t.Errorf("the commits touched %d topics", topics)
	}
	qSound(t, db)
}

func TestANewBuildFreesWhatAFailedOneLeftBehind(t *testing.T) {
	store, db := qMock(t)
	posts := qPosts(t, db, 150)
	ok(t, posts.Put(t.Context(), &qPost{ID: 150, Slug: "s1"}))
	crashing := store.Reopen()
	crashing.On(mock.DropSpace).Fail(nil)
	_, err := mapper.Register[qPost, int](t.Context(), newDB(t, crashing), qSlugUnique)
	fails(t, err, mapper.ErrExists)
	qEqual(t, len(qEntries(t, store, "posts$1")), 100)

	ok(t, posts.Delete(t.Context(), 150))
	register[qPost, int](t, db, qSlugUnique)
	qEqual(t, qEntries(t, store, "posts$1"), nil)
}

func TestVerifyLooksUpASoundStoreInItsOwnOrder(t *testing.T) {
	store, db := qMock(t)
	register[qPost, int](t, db, qTopicIndex)
	qPosts(t, db, 300)
	qSound(t, newDB(t, spied{Store: store.Reopen(), get: func(keys []stores.Key) {
		if !slices.IsSortedFunc(keys, func(a, b stores.Key) int { return slices.Compare(a.Bytes, b.Bytes) }) {
			t.Errorf("%d lookups in %s are in no order", len(keys), keys[0].Space)
		}
	}}))
}

func TestVerifyFindsWhatScansSeeAndLookupsMiss(t *testing.T) {
	store, db := qMock(t)
	register[qPost, int](t, db, qTopicIndex)
	qPosts(t, db, 3)
	for space, want := range map[string]string{"posts": "stale index entry: posts 1 Topic", "posts$1": "missing index entry: posts 1 Topic"} {
		hidden := qEntries(t, store, space)[0].Key
		mislead := func(in string, key *[]byte) {
			if in == space && slices.Equal(*key, hidden) {
				*key = []byte("astray")
			}
		}
		qProblems(t, newDB(t, spied{store.Reopen(), func(keys []stores.Key) {
			for i := range keys {
				mislead(keys[i].Space, &keys[i].Bytes)
			}
		}, func(b *stores.Batch) {
			for i := range b.Checks {
				mislead(b.Checks[i].Space, &b.Checks[i].Key)
			}
		}}), want)
	}
}

func TestVerifyTakesNoMigrationForABrokenReference(t *testing.T) {
	for _, midway := range []bool{false, true} {
		t.Run(fmt.Sprint("midway=", midway), func(t *testing.T) {
			store, db := qMock(t)
			_, players := qLeague(t, db, 2)
			ok(t, players.Put(t.Context(), &qPlayer{ID: 7, Team: 1}))
			closed := false
			clearTeams := func() {
				closed = true
				ok(t, txn.NewRunner(store, nil).Run(t.Context(), func(tx *txn.Tx) error {
					teams, err := catalog.Load(t.Context(), tx, "teams")
					ok(t, err)
					teams[0].State = catalog.Replacing
					return catalog.Save(tx, teams[0])
				}))
				ok(t, store.DropSpace(t.Context(), "teams"))
			}
			if !midway {
				clearTeams()
			}
			problems, err := newDB(t, spied{Store: store.Reopen(), get: func(keys []stores.Key) {
				if !closed && len(keys) > 0 && strings.HasPrefix(keys[0].Space, "players") {
					clearTeams()
				}
			}}).Verify(t.Context())
			fails(t, err, mapper.ErrSchema)
			qEqual(t, problems, nil)
		})
	}
}

func TestVerifyHoldsFewLargeRecordsAfterManySmallOnes(t *testing.T) {
	store, db := qMock(t)
	register[qPost, int](t, db, qTopicIndex)
	posts := qPosts(t, db, 100)
	for id := 101; id <= 120; id++ {
		ok(t, posts.Put(t.Context(), &qPost{ID: id, Slug: strings.Repeat("x", 1<<20)}))
	}
	qSound(t, newDB(t, spied{Store: store.Reopen(), get: func(keys []stores.Key) {
		if len(keys) > 10 && len(keys) < 100 && keys[0].Space == "posts" {
			t.Errorf("it read %d records of a MiB at once", len(keys))
		}
	}}))
}
