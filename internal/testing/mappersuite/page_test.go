package mappersuite_test

import (
	"math"
	"net/url"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

// qPage demands a page's keys, and returns the next cursor.
func qPage[T any](t *testing.T, q mapper.Query[T], cursor string, size int, ids ...int) string {
	t.Helper()
	page, next, err := q.Page(t.Context(), cursor, size)
	ok(t, err)
	qEqual(t, qIDs(page), ids)
	qEqual(t, url.QueryEscape(next), next)
	return next
}

func TestACursorStaysRightWhileRecordsChange(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		items := qItems(t, db, 8)
		q := items.Where().OrderBy("-Rank")
		cursor := qPage(t, q, "", 3, 7, 5, 3)
		ok(t, items.Delete(t.Context(), 3, 7, 8))
		ok(t, items.Put(t.Context(), &qItem{ID: 9, Rank: 1}, &qItem{ID: 10}))
		cursor = qPage(t, q, cursor, 2, 1, 10)
		qEqual(t, qPage(t, q, cursor, 3, 6, 4, 2), "")
		qEqual(t, qPage(t, q, cursor, math.MaxInt, 6, 4, 2), "")
	})
}

func TestACursorSurvivesARestartAndANewIndex(t *testing.T) {
	teststores.Each(t, func(t *testing.T, place *teststores.Place) {
		db := newDB(t, place.Open(t))
		cursor := qPage(t, qUsers(t, db, 6).Where(mapper.Gt("Age", 1)).OrderBy("-Age"), "", 2, 6, 5)
		ok(t, db.Close())
		users := register[qUser, int](t, newDB(t, place.Open(t)), mapper.Tag("Age", "index"))
		qEqual(t, qPage(t, users.Where(mapper.Gt("Age", 1)).OrderBy("-Age"), cursor, 5, 4, 3, 2), "")
	})
}

func TestACursorFollowsAUniqueValueThatChangesHands(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		users := qUsers(t, db, 3)
		q := users.Where().OrderBy("Email")
		cursor := qPage(t, q, "", 2, 1, 2)
		ok(t, users.Delete(t.Context(), 2))
		ok(t, users.Put(t.Context(), &qUser{ID: 9, Email: "u2"}))
		qPage(t, q, cursor, 5, 9, 3)
	})
}

func TestALatePageCostsNoMoreThanTheFirst(t *testing.T) {
	store, db := qMock(t)
	items := qItems(t, db, 2000)
	for _, q := range []mapper.Query[qItem]{items.Where().OrderBy("-Rank"), items.Where(mapper.In("Rank", 0, 1))} {
		_, cursor, err := q.Page(t.Context(), "", 1900)
		ok(t, err)
		store.ResetCalls()
		_, _, err = q.Page(t.Context(), cursor, 10)
		ok(t, err)
		qEqual(t, store.Calls().Count(mock.Scan), 1)
		qEqual(t, store.Calls()[1].String(), "get items 11")
	}
}

func TestDamagedAndForeignCursorsAreRefused(t *testing.T) {
	_, db := qMock(t)
	ctx := t.Context()
	users := qUsers(t, db, 9)
	q := users.Where(mapper.Eq("City", "Oslo"))
	cursor := qPage(t, q, "", 1, 1)
	damaged := []string{"x", "not a cursor", cursor + "A", cursor + "=", strings.Repeat("A", 1<<20)}
	for i := 1; i < len(cursor); i++ {
		damaged = append(damaged, cursor[:i], cursor[:i]+string(cursor[i]^1)+cursor[i+1:])
	}
	for _, bad := range damaged {
		_, _, err := q.Page(ctx, bad, 1)
		fails(t, err, mapper.ErrInvalid, "cursor")
	}
	for _, other := range []mapper.Query[qUser]{q.OrderBy("-ID"), q.OrderBy("Age")} {
		_, _, err := other.Page(ctx, cursor, 1)
		fails(t, err, mapper.ErrInvalid, "different query")
	}
	_, _, err := qItems(t, db, 3).Where().Page(ctx, qPage(t, users.Where(), "", 1, 1), 1)
	fails(t, err, mapper.ErrInvalid, "different query")
}

func TestPageNeedsASizeAndNoLimitOrOffset(t *testing.T) {
	_, db := qMock(t)
	all := qItems(t, db, 3).Where()
	for size, q := range map[int]mapper.Query[qItem]{0: all, -1: all, 1: all.Limit(2), 2: all.Offset(1)} {
		_, _, err := q.Page(t.Context(), "", size)
		fails(t, err, mapper.ErrInvalid, "Page needs")
	}
}
