package mappersuite_test

import (
	"context"
	"errors"
	"testing"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

func raiseRank(by int) func(*qItem) error {
	return func(item *qItem) error {
		item.Rank += by
		item.Body += "x"
		return nil
	}
}

func wantUpdated[T any](ctx context.Context, t *testing.T, q mapper.Query[T], fn func(*T) error, want int) {
	t.Helper()
	n, err := q.Update(ctx, fn)
	ok(t, err)
	wantEqual(t, n, want)
}

func TestExistsHonoursTheWholeQuery(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		users := qUsers(t, db, 6)
		oslo := users.Where(mapper.Eq("City", "Oslo"))
		for i, c := range []struct {
			query mapper.Query[qUser]
			want  bool
		}{
			{oslo, true},
			{oslo.OrderBy("Note").Offset(1).Limit(5), true},
			{oslo.Offset(2), false},
			{oslo.Limit(0), false},
			{oslo.Filter(func(u *qUser) bool { return u.ID == 4 }), true},
			{oslo.Filter(func(u *qUser) bool { return u.ID == 5 }), false},
			{users.Where(mapper.Eq("ID", 7)), false},
			{users.Where(mapper.Eq("Email", "u6")), true},
		} {
			got, err := c.query.Exists(t.Context())
			ok(t, err)
			if got != c.want {
				t.Errorf("query %d: got %v", i, got)
			}
		}
		fails(t, errorOf(oslo.Limit(-1).Exists(t.Context())), mapper.ErrInvalid, "negative")
		fails(t, errorOf(mapper.Query[qUser]{}.With("A").Exists(t.Context())), mapper.ErrInvalid, "zero value")
	})
}

func TestQueryWithAddsToTheRelationsOfItsCollection(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		base := populate(t, db).With("Friend").Where(mapper.Eq("Name", "Bob"))
		bob, err := base.With("Homes.Country").First(t.Context())
		ok(t, err)
		wantEqual(t, bob.Homes[0].Country.Name, "Czechia")
		wantEqual(t, bob.Friend.Loaded(), true)

		bob, err = base.First(t.Context())
		ok(t, err)
		wantEqual(t, bob.Homes, nil)
		fails(t, errorOf(base.With("Hmoes").With("Homes").List(t.Context())), mapper.ErrInvalid, "Hmoes")
	})
}

func TestQueryUpdateChangesEachRecordOnce(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		const n = 1200 // more than one chunk of keys
		items := qItems(t, db, n)
		wantUpdated(t.Context(), t, items.Where(mapper.Ge("Rank", 0)), raiseRank(1), n)
		wantCount(t, items, n, mapper.Eq("Body", "x"))
		// The changed records land ahead of some that are still to come.
		wantUpdated(t.Context(), t, items.Where().OrderBy("Rank").Limit(1100), raiseRank(1), 1100)
		wantCount(t, items, 1100, mapper.Eq("Body", "xx"))
		wantCount(t, items, 100, mapper.Eq("Body", "x"), mapper.Eq("Rank", 2))
		wantSound(t, db)
	})
}

func TestQueryUpdateInATransaction(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		items := qItems(t, db, 6)
		undo := errors.New("undo")
		fails(t, db.Update(t.Context(), func(ctx context.Context) error {
			wantUpdated(ctx, t, items.Where(mapper.Ge("Rank", 0)), raiseRank(5), 6)
			return undo
		}), undo)
		wantCount(t, items, 6, mapper.Eq("Body", ""))

		// What fn writes to another result is kept.
		ok(t, db.Update(t.Context(), func(ctx context.Context) error {
			return errorOf(items.Where(mapper.Le("ID", 2)).Update(ctx, func(item *qItem) error {
				item.Body += "own"
				return errorOf(items.Modify(ctx, 3-item.ID, raiseRank(0)))
			}))
		}))
		wantEqual(t, fetch(t, items, 1).Body, "ownx")
		wantEqual(t, fetch(t, items, 2).Body, "xown")
		fails(t, db.View(t.Context(), func(ctx context.Context) error {
			return errorOf(items.Where().Update(ctx, raiseRank(1)))
		}), mapper.ErrInvalid)
	})
}

func TestQueryUpdateSparesARecordThatNoLongerMatches(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		items := qItems(t, db, 4)
		moved := false
		wantUpdated(t.Context(), t, items.Where(mapper.Eq("Rank", 1)).Filter(func(*qItem) bool {
			if !moved {
				moved = true
				ok(t, items.Put(t.Context(), &qItem{ID: 3, Rank: 7}))
			}
			return true
		}), raiseRank(1), 1)
		qFinds(t, items.Where(mapper.Eq("Body", "x")), 1)
	})
}

func TestQueryUpdateRefusesBadChanges(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		all := qItems(t, db, 3).Where()
		fails(t, errorOf(all.Update(t.Context(), nil)), mapper.ErrInvalid)
		fails(t, errorOf(all.Update(t.Context(), func(item *qItem) error { item.ID += 10; return nil })), mapper.ErrInvalid, "key")
		refused := errors.New("refused")
		n, err := all.Update(t.Context(), func(item *qItem) error { item.Body = "x"; return refused })
		fails(t, err, refused)
		wantEqual(t, n, 0)
		qFinds(t, all.Where(mapper.Eq("Body", "")), 1, 2, 3)
	})
}

func TestQueryUpdateCountsTheBatchesBeforeAFailure(t *testing.T) {
	store, db := qMock(t)
	items := qItems(t, db, 500)
	store.On(mock.Commit).Nth(2).Fail(nil)
	n, err := items.Where().Update(t.Context(), raiseRank(1))
	fails(t, err, mock.ErrInjected)
	wantEqual(t, n, 100)
	wantCount(t, items, n, mapper.Eq("Body", "x"))
}

func TestQueryUpdateSavesASharedRelationInTurn(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		people := populate(t, db)
		wantUpdated(t.Context(), t, people.Saving("Homes").Where(mapper.Eq("ID", 2)).With("Homes"), func(p *person) error {
			p.Homes[0].Street += "!"
			return nil
		}, 1)
		wantEqual(t, fetch(t, register[address, int64](t, db), 1).Street, "a!")
	})
}

func TestUpsertCreatesOnceAndLosesNoChange(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		items := qItems(t, db, 0)
		together(t, 8, func(int) error { return errorOf(items.Upsert(t.Context(), 5, raiseRank(1))) })
		wantEqual(t, fetchAll(t, items), []*qItem{{ID: 5, Rank: 8, Body: "xxxxxxxx"}})

		refused := errors.New("refused")
		fails(t, errorOf(items.Upsert(t.Context(), 6, func(*qItem) error { return refused })), refused)
		fails(t, errorOf(items.Upsert(t.Context(), 6, func(item *qItem) error { item.ID++; return nil })), mapper.ErrInvalid, "key")
		fails(t, errorOf(items.Upsert(t.Context(), 6, nil)), mapper.ErrInvalid)
		wantCount(t, items, 1)
		wantSound(t, db)
	})
}

func TestUpsertLoadsRelationsAndPassesAutoKeys(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		people := populate(t, db)
		move := func(p *person) error { p.AddressKeys = []int64{1}; return nil }
		created, err := people.With("Homes").Upsert(t.Context(), 4, move)
		ok(t, err)
		wantEqual(t, created.Homes[0].Street, "a")
		next := &person{}
		ok(t, people.Insert(t.Context(), next))
		wantEqual(t, next.ID > 4, true)
		fails(t, errorOf(people.Upsert(t.Context(), 0, move)), mapper.ErrInvalid, "zero")
	})
}
