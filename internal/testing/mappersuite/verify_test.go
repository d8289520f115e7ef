package mappersuite_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

func qTamper(t *testing.T, store stores.Store, writes ...stores.Write) {
	t.Helper()
	ok(t, store.Commit(t.Context(), &stores.Batch{Writes: writes}))
}

// qProblems demands what Verify finds, in any order.
func qProblems(t *testing.T, db *mapper.DB, want ...string) {
	t.Helper()
	problems, err := db.Verify(t.Context())
	ok(t, err)
	var got []string
	for _, p := range problems {
		got = append(got, fmt.Sprintf("%v: %s %v %s", p.Kind, p.Entity, p.Key, p.Field))
	}
	qEqual(t, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}

func TestVerifyFindsADamagedRecordWhichCanBeReplacedOrDeleted(t *testing.T) {
	qPrograms(t, func(t *testing.T, store stores.Store, db, unaware *mapper.DB) {
		items := qItems(t, db, 4)
		records := qEntries(t, store, "items")
		records[0].Value[len(records[0].Value)-1] ^= 1
		qTamper(t, store, stores.Write{Space: "items", Key: records[0].Key, Value: records[0].Value},
			stores.Write{Space: "items", Key: records[1].Key, Value: records[2].Value})
		qProblems(t, unaware, "bad record: items 1 ", "bad record: items 2 ")
		_, err := items.Where(mapper.Eq("Rank", 1)).List(t.Context())
		fails(t, err, mapper.ErrCorrupt, "items 1")

		ok(t, items.Reindex(t.Context()))
		ok(t, items.Put(t.Context(), &qItem{ID: 1, Rank: 5}))
		ok(t, items.Delete(t.Context(), 2))
		qSound(t, db)
	})
}

func TestReindexRepairsMissingAndStaleEntries(t *testing.T) {
	qPrograms(t, func(t *testing.T, store stores.Store, db, unaware *mapper.DB) {
		ctx := t.Context()
		register[qPost, int](t, db, qTopicIndex)
		register[qPost, int](t, db, qSlugUnique)
		posts := qPosts(t, db, 3)
		topics := qEntries(t, store, "posts$1")
		slugs := qEntries(t, store, "posts$2")
		ok(t, posts.Put(ctx, &qPost{ID: 2, Slug: "s2", Topic: 7}))
		qTamper(t, store,
			stores.Write{Space: "posts$1", Key: topics[0].Key, Delete: true},
			stores.Write{Space: "posts$1", Key: topics[1].Key},
			stores.Write{Space: "posts$2", Key: slugs[0].Key, Value: slugs[2].Value})
		slugProblems := []string{"missing index entry: posts 1 Slug", "stale index entry: posts 3 Slug"}
		qProblems(t, unaware, append(slugProblems, "missing index entry: posts 1 Topic", "stale index entry: posts 2 Topic")...)
		wrong, err := posts.Where(mapper.Or(mapper.Eq("Topic", 2), mapper.Eq("Slug", "s1"))).List(ctx)
		ok(t, err)
		qEqual(t, len(wrong), 0) // damage may hide a record, but shows no wrong one

		fails(t, posts.Reindex(ctx, "Topic", "Nope"), mapper.ErrInvalid, "Nope")
		ok(t, posts.Reindex(ctx, "Topic"))
		qProblems(t, db, slugProblems...)
		ok(t, posts.Reindex(ctx))
		qSound(t, db)
	})
}

func TestReindexRestoresALostIndexAndRemovesGarbage(t *testing.T) {
	qPrograms(t, func(t *testing.T, store stores.Store, db, _ *mapper.DB) {
		items := qItems(t, db, 300)
		ok(t, store.DropSpace(t.Context(), "items$1"))
		qTamper(t, store, stores.Write{Space: "items$1", Key: []byte("\xfegarbage")}, stores.Write{Space: "items$1", Key: []byte{0x14}})
		problems, err := db.Verify(t.Context())
		ok(t, err)
		qEqual(t, len(problems), 302)
		ok(t, items.Reindex(t.Context()))
		qCounts(t, items.Where(mapper.Ge("Rank", 0)), 300)
		qSound(t, db)
	})
}

func TestVerifyTellsBrokenReferencesFromDanglingOnes(t *testing.T) {
	qPrograms(t, func(t *testing.T, store stores.Store, db, unaware *mapper.DB) {
		_, players := qLeague(t, db, 2)
		ok(t, players.Put(t.Context(), &qPlayer{ID: 7, Team: 1, Likes: []int{2}}))
		qTamper(t, store, stores.Write{Space: "teams", Key: qEntries(t, store, "teams")[0].Key, Delete: true})
		txOpen(t, db, 0)
		ok(t, register[txCard, int](t, db).Put(t.Context(), &txCard{ID: 1, AccountID: 1}, &txCard{ID: 2, AccountID: 2}, &txCard{ID: 3}))
		qProblems(t, unaware, "broken reference: players 7 Team", "dangling reference: cards 2 AccountID")
	})
}

func TestVerifyAndReindexTakeNoWriteForAFault(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		ctx := t.Context()
		users := qUsers(t, db, 20)
		checking, checked := context.WithCancel(ctx)
		qTogether(t, 3, func(worker int) (err error) {
			for i := 0; worker > 0 && err == nil && checking.Err() == nil; i++ {
				err = users.Put(ctx, &qUser{ID: i%20 + 1, Email: fmt.Sprint(worker, "-", i), Score: float64(i)})
			}
			if worker > 0 {
				return err
			}
			defer checked()
			return txRepeat(3, func() error {
				if problems, err := db.Verify(ctx); err != nil || len(problems) > 0 {
					return fmt.Errorf("found %v: %w", problems, err)
				}
				return users.Reindex(ctx)
			})
		})
		qSound(t, db)
	})
}
