package mappersuite_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

func TestIndexesSortNumbersAndDatesByValue(t *testing.T) {
	type reading struct {
		_  struct{}  `kv:"entity=readings"`
		ID int       `kv:"key"`
		N  int       `kv:"index"`
		F  float64   `kv:"index"`
		At time.Time `kv:"index"`
	}
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		readings := register[reading, int](t, db)
		floats := []float64{math.Inf(-1), -1.5, math.Copysign(0, -1), 0.25, 10}
		for i, n := range []int{-10, -2, 0, 9, 10} {
			ok(t, readings.Put(t.Context(), &reading{ID: 5 - i, N: n, F: floats[i], At: time.Date(1968+i, 1, 1, 0, 0, 0, 0, time.UTC)}))
		}
		for _, field := range []string{"N", "F", "At"} {
			qFinds(t, readings.Where().OrderBy(field), 5, 4, 3, 2, 1)
		}
		qFinds(t, readings.Where(mapper.Eq("F", 0)), 3)
	})
}

func TestAChangedValueMovesInItsIndexAndOthersStay(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		users := qUsers(t, db, 1)
		_, err := users.Modify(t.Context(), 1, func(u *qUser) error {
			u.Email = "new"
			u.Tags = []string{"all", "x", "x"}
			return nil
		})
		ok(t, err)
		qFinds(t, users.Where(mapper.Or(mapper.Eq("Email", "u1"), mapper.Contains("Tags", "t1"))))
		for _, cond := range []mapper.Cond{mapper.In("Email", "new", "new"), mapper.Eq("City", "Oslo"), mapper.Contains("Tags", "x"), mapper.Contains("Tags", "all")} {
			qFinds(t, users.Where(cond), 1)
		}
		ok(t, users.Insert(t.Context(), &qUser{ID: 2, Email: "u1"}))
		qSound(t, db)
	})
}

func TestAUniqueViolationNamesTheFieldAndLeavesNothing(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		ctx := t.Context()
		users := qUsers(t, db, 2)
		err := users.Put(ctx, qNewUser(3), &qUser{ID: 4, Email: "u1"})
		fails(t, err, mapper.ErrExists, "users 1")
		where, _ := errors.AsType[*mapper.Error](err)
		qEqual(t, []any{where.Entity, where.Field, where.Key}, []any{"users", "Email", 4})
		fails(t, users.Put(ctx, &qUser{ID: 5}, &qUser{ID: 6}), mapper.ErrExists, "Email")
		ok(t, db.Update(ctx, func(ctx context.Context) error {
			fails(t, users.Put(ctx, &qUser{ID: 2, Email: "u1"}), mapper.ErrExists, "Email")
			return users.Put(ctx, qNewUser(7))
		}))
		qFinds(t, users.Where(mapper.Prefix("Email", "u")), 1, 2, 7)
		qSound(t, db)
	})
}

func TestRecordsSwapUniqueValuesInOneWrite(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		users := qUsers(t, db, 2)
		ok(t, users.Put(t.Context(), &qUser{ID: 1, Email: "u2"}, &qUser{ID: 2, Email: "u1"}))
		qFinds(t, users.Where().OrderBy("Email"), 2, 1)
		qSound(t, db)
	})
}

func TestNilAndAZeroRefMayRepeatInAUniqueIndex(t *testing.T) {
	type badge struct {
		_     struct{} `kv:"entity=badges"`
		ID    int      `kv:"key"`
		Code  *int     `kv:"unique"`
		Owner int      `kv:"unique,ref=users"`
	}
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		badges := register[badge, int](t, db)
		ok(t, badges.Put(t.Context(), &badge{ID: 1}, &badge{ID: 2}, &badge{ID: 3, Code: new(0), Owner: 1}))
		fails(t, badges.Put(t.Context(), &badge{ID: 4, Code: new(0)}), mapper.ErrExists, "Code")
		fails(t, badges.Put(t.Context(), &badge{ID: 4, Owner: 1}), mapper.ErrExists, "Owner")
		qFinds(t, badges.Where(mapper.Eq("Code", nil)), 1, 2)
		qFinds(t, badges.Where(mapper.In("Owner", 0, 1)).OrderBy("-Owner"), 3, 2, 1)
	})
}

func TestALongIndexedValueWorksOrNamesTheLimit(t *testing.T) {
	teststores.Each(t, func(t *testing.T, place *teststores.Place) {
		store := place.Open(t)
		long := strings.Repeat("x", 40_000)
		db := newDB(t, store)
		users := qUsers(t, db, 1)
		found := 0
		err := users.Put(t.Context(), &qUser{ID: 2, Email: long})
		if limit := store.Capabilities().MaxKey; limit > 0 && limit < len(long) {
			fails(t, err, mapper.ErrTooLarge, "Email", fmt.Sprint(limit))
		} else {
			ok(t, err)
			found = 1
		}
		for _, cond := range []mapper.Cond{mapper.Eq("Email", long), mapper.Ge("Email", long), mapper.Prefix("Email", long)} {
			qCounts(t, users.Where(cond), found)
			ok(t, db.Update(t.Context(), func(ctx context.Context) error {
				rows, err := users.Where(cond).OrderBy("-Email").List(ctx)
				qEqual(t, len(rows), found)
				return errors.Join(err, users.Put(ctx, qNewUser(3)))
			}))
		}
	})
}

// qPost has no index until a test tags one.
type qPost struct {
	_     struct{} `kv:"entity=posts"`
	ID    int      `kv:"key"`
	Slug  string
	Topic int
}

func qNewPost(id int) *qPost { return &qPost{ID: id, Slug: fmt.Sprint("s", id), Topic: id % 10} }

func qPosts(t *testing.T, db *mapper.DB, n int) *mapper.Collection[qPost, int] {
	t.Helper()
	posts := register[qPost, int](t, db)
	qImport(t, posts, n, func(i int) *qPost { return qNewPost(i + 1) })
	return posts
}

var qTopicIndex, qSlugUnique = mapper.Tag("Topic", "index"), mapper.Tag("Slug", "unique")

func qUses[T any](q mapper.Query[T], index string) bool {
	return strings.Contains(q.Explain(), "index "+index)
}

// qPrograms runs a test with two DBs that know of each other only by the store.
func qPrograms(t *testing.T, test func(t *testing.T, store stores.Store, a, b *mapper.DB)) {
	t.Helper()
	teststores.Each(t, func(t *testing.T, place *teststores.Place) {
		store := place.Open(t)
		if shared, isMock := store.(*mock.Store); isMock {
			store = shared.Shared()
		}
		test(t, store, newDB(t, store), newDB(t, store))
	})
}

func TestAnIndexIsBuiltWhileAnOlderProgramWrites(t *testing.T) {
	qPrograms(t, func(t *testing.T, _ stores.Store, old, next *mapper.DB) {
		const n = 600
		ctx := t.Context()
		posts := qPosts(t, old, n)
		building, built := context.WithCancel(ctx)
		qTogether(t, 4, func(worker int) (err error) {
			if worker == 0 {
				defer built()
				_, err = mapper.Register[qPost, int](ctx, next, qTopicIndex, qSlugUnique)
				return err
			}
			for i := 0; err == nil && (i < 5 || building.Err() == nil); i++ {
				id := (i*37+worker*200)%(n+50) + 1
				err = posts.Put(ctx, &qPost{ID: id, Slug: fmt.Sprint(worker, "-", i), Topic: i % 10})
				if err == nil && i%3 == 0 {
					err = posts.Delete(ctx, id+1)
				}
			}
			return err
		})
		indexed := qPosts(t, next, 0).Where(mapper.Eq("Topic", 3))
		qEqual(t, qUses(indexed, "Topic"), true)
		want, err := posts.Where().Filter(func(p *qPost) bool { return p.Topic == 3 }).List(ctx)
		ok(t, err)
		qFinds(t, indexed, qIDs(want)...)
		qSound(t, next)
	})
}

// qBusyStore lets another program write before each commit of many records.
type qBusyStore struct {
	stores.Store
	write func()
}

func (s qBusyStore) Commit(ctx context.Context, b *stores.Batch) error {
	if len(b.Checks) > 20 {
		s.write()
	}
	return s.Store.Commit(ctx, b)
}

func TestLongJobsSplitBatchesThatKeepLosingToAnotherProgram(t *testing.T) {
	qBubble(t, func(t *testing.T, store *mock.Store, db *mapper.DB) {
		other := qPosts(t, db, 150)
		writes := 0
		busy := newDB(t, qBusyStore{store.Shared(), func() {
			all, err := other.Where().List(t.Context())
			for _, p := range all {
				writes++
				p.Slug = fmt.Sprint(writes)
			}
			ok(t, errors.Join(err, other.Put(t.Context(), all...)))
		}})
		posts := register[qPost, int](t, busy, qTopicIndex)
		qSound(t, db)
		ok(t, store.DropSpace(t.Context(), "posts$1"))
		ok(t, posts.Reindex(t.Context()))
		n, err := posts.Where(mapper.Gt("Topic", 0)).Delete(t.Context())
		ok(t, err)
		qEqual(t, n, 135)
		qSound(t, db)
	})
}

func TestAnOlderProgramKeepsUpIndexesOnFieldsThatItLacks(t *testing.T) {
	type tagged struct {
		_     struct{} `kv:"entity=posts,index=Lang+Topic"`
		ID    int      `kv:"key"`
		Slug  string   `kv:"unique"`
		Topic int
		Lang  string
	}
	qPrograms(t, func(t *testing.T, _ stores.Store, old, next *mapper.DB) {
		ctx := t.Context()
		posts := qPosts(t, old, 3)
		newer := register[tagged, int](t, next)
		ok(t, newer.Put(ctx, &tagged{ID: 1, Slug: "s1", Lang: "cs"}))
		fails(t, posts.Put(ctx, &qPost{ID: 4, Slug: "s2"}), mapper.ErrExists, "Slug")
		ok(t, posts.Put(ctx, &qPost{ID: 1, Slug: "one", Topic: 8}, qNewPost(8)))
		ok(t, posts.Delete(ctx, 2))
		qFinds(t, newer.Where(mapper.Eq("Lang", "cs"), mapper.Eq("Topic", 8)), 1)
		qFinds(t, newer.Where(mapper.Eq("Lang", "")), 3, 8)
		qSound(t, next)
	})
}

func TestATransactionThatStraddlesAnIndexBuildRunsAgain(t *testing.T) {
	qPrograms(t, func(t *testing.T, _ stores.Store, old, next *mapper.DB) {
		posts := qPosts(t, old, 3)
		ok(t, old.Update(t.Context(), func(ctx context.Context) error {
			err := posts.Put(ctx, qNewPost(13))
			register[qPost, int](t, next, qTopicIndex)
			return err
		}))
		qFinds(t, qPosts(t, next, 0).Where(mapper.Eq("Topic", 3)), 3, 13)
	})
}

// qCrash cuts a program off from the store at the nth commit of its Register.
func qCrash(t *testing.T, store *mock.Store, nth int, tag mapper.RegisterOption) error {
	crashing := store.Reopen()
	crashing.On(mock.Commit).WithBookkeeping().Nth(nth).Always().Fail(nil)
	_, err := mapper.Register[qPost, int](t.Context(), newDB(t, crashing), tag)
	return err
}

func TestABuildCarriesOnAfterACrashAtAnyCommit(t *testing.T) {
	const n = 2500
	for nth, last := 1, math.MaxInt; ; nth++ {
		store, db := qMock(t)
		posts := qPosts(t, db, n)
		if err := qCrash(t, store, nth, qSlugUnique); err == nil {
			qEqual(t, last, 0) // the last crash came after every batch
			return
		}
		ok(t, posts.Put(t.Context(), &qPost{ID: 1, Slug: "first"}, &qPost{ID: n, Slug: "last"}))
		ends := posts.Where(mapper.In("Slug", "first", "s1", "s2000", "last"))
		qEqual(t, qUses(ends, "Slug"), false)
		qFinds(t, ends, 1, 2000, n)

		store.ResetCalls()
		register[qPost, int](t, db, qSlugUnique)
		batches := store.Calls().Count(mock.Scan) - 1
		if batches > last {
			t.Fatalf("a crash at commit %d left %d batches, and an earlier one %d", nth, batches, last)
		}
		last = batches
		qEqual(t, qUses(ends, "Slug"), true)
		qFinds(t, ends, 1, 2000, n)
		qSound(t, db)
	}
}

func TestAUniqueBuildThatMeetsDuplicatesNamesBothAndLeavesNoIndex(t *testing.T) {
	qPrograms(t, func(t *testing.T, store stores.Store, old, next *mapper.DB) {
		ctx := t.Context()
		posts := qPosts(t, old, 250)
		ok(t, posts.Put(ctx, &qPost{ID: 240, Slug: "s17"}))
		_, err := mapper.Register[qPost, int](ctx, next, qSlugUnique)
		fails(t, err, mapper.ErrExists, "Slug", "posts 17", "posts 240")
		where, _ := errors.AsType[*mapper.Error](err)
		qEqual(t, []any{where.Field, where.Key}, []any{"Slug", 240})
		ok(t, posts.Put(ctx, &qPost{ID: 241, Slug: "s17"}))
		qEqual(t, qEntries(t, store, "posts$1"), nil)

		ok(t, posts.Delete(ctx, 240, 241))
		qFinds(t, register[qPost, int](t, next, qSlugUnique).Where(mapper.Eq("Slug", "s17")), 17)
		qSound(t, next)
	})
}

func TestAnUnfinishedUniqueBuildDoesNotStopAProgramWithAPlainIndex(t *testing.T) {
	store, db := qMock(t)
	plain := mapper.Tag("Slug", "index")
	ok(t, register[qPost, int](t, db, plain).Put(t.Context(), &qPost{ID: 1}, &qPost{ID: 2}))
	fails(t, qCrash(t, store, 2, qSlugUnique), mock.ErrInjected)
	qFinds(t, register[qPost, int](t, newDB(t, store.Reopen()), plain).Where(mapper.Eq("Slug", "")), 1, 2)
}

func TestADuplicateThatGoesDuringAUniqueBuildLeavesTheOtherIndexed(t *testing.T) {
	store, db := qMock(t)
	posts := qPosts(t, db, 300)
	ok(t, posts.Put(t.Context(), &qPost{ID: 300, Slug: "s1"}))
	fails(t, qCrash(t, store, 3, qSlugUnique), mock.ErrInjected)
	ok(t, posts.Delete(t.Context(), 300))
	qFinds(t, register[qPost, int](t, db, qSlugUnique).Where(mapper.Eq("Slug", "s1")), 1)
	qSound(t, db)
}

func TestTwoProgramsBuildOneIndexAtOnce(t *testing.T) {
	qPrograms(t, func(t *testing.T, _ stores.Store, a, b *mapper.DB) {
		posts := qPosts(t, a, 250)
		qTogether(t, 2, func(i int) error {
			_, err := mapper.Register[qPost, int](t.Context(), []*mapper.DB{a, b}[i], qSlugUnique)
			return err
		})
		qEqual(t, qUses(posts.Where(mapper.Prefix("Slug", "s")), "Slug"), true)
		qSound(t, b)
	})
}

type qSession struct {
	_     struct{}  `kv:"entity=sessions"`
	ID    int       `kv:"key"`
	Token string    `kv:"unique"`
	User  int       `kv:"index"`
	Until time.Time `kv:"expires"`
}

func TestAnExpiredRecordTakesItsIndexEntriesWithIt(t *testing.T) {
	teststores.Each(t, func(t *testing.T, place *teststores.Place) {
		qTimed(t, place, func(t *testing.T) {
			store := place.Another(t).Open(t)
			db := newDB(t, store)
			ctx := t.Context()
			sessions := register[qSession, int](t, db)
			soon := time.Now().Add(100 * time.Millisecond)
			later := time.Now().Add(time.Hour)
			ok(t, sessions.Put(ctx, &qSession{ID: 1, Token: "a", Until: soon}, &qSession{ID: 2, Token: "b", Until: soon}, &qSession{ID: 3, Token: "c"}))
			ok(t, sessions.Put(ctx, &qSession{ID: 2, Token: "b", Until: later}, &qSession{ID: 3, Token: "c", Until: soon}))
			time.Sleep(time.Until(soon) + 2*time.Millisecond)

			qFinds(t, sessions.Where(), 2)
			qFinds(t, sessions.Where(mapper.Eq("User", 0)), 2)
			for _, space := range []string{"sessions", "sessions$1", "sessions$2"} {
				qEqual(t, len(qEntries(t, store, space)), 1)
			}
			ok(t, sessions.Insert(ctx, &qSession{ID: 4, Token: "a"}, &qSession{ID: 1, Token: "c"}))
			fails(t, sessions.Insert(ctx, &qSession{ID: 5, Token: "b"}), mapper.ErrExists, "Token")
			qFinds(t, sessions.Where().OrderBy("Token"), 4, 2, 1)
			qSound(t, db)
		})
	})
}

func TestEntriesOfALaterIndexExpireWithAModifiedRecord(t *testing.T) {
	qBubble(t, func(t *testing.T, _ *mock.Store, db *mapper.DB) {
		ok(t, register[qSession, int](t, db).Put(t.Context(), &qSession{ID: 1, Until: time.Now().Add(time.Hour)}))
		sessions := register[qSession, int](t, db, mapper.Tag("Until", "index"))
		_, err := sessions.Modify(t.Context(), 1, func(s *qSession) error { s.User = 7; return nil })
		ok(t, err)
		for _, want := range [][]int{{1}, nil} {
			qFinds(t, sessions.Where(mapper.Gt("Until", time.Time{})), want...)
			qFinds(t, sessions.Where(mapper.Eq("User", 7)), want...)
			time.Sleep(time.Hour)
		}
	})
}

// qEntries returns copies of all the entries in a space.
func qEntries(t *testing.T, store stores.Store, space string) (entries []stores.Entry) {
	t.Helper()
	_, err := store.Scan(t.Context(), []stores.Range{{Space: space}}, func(_ int, e stores.Entry) (bool, error) {
		entries = append(entries, stores.Entry{Key: slices.Clone(e.Key), Value: slices.Clone(e.Value)})
		return true, nil
	})
	ok(t, err)
	return entries
}
