package mappersuite_test

import (
	"context"
	"fmt"
	"math"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

type qUser struct {
	_     struct{} `kv:"entity=users"`
	ID    int      `kv:"key"`
	Email string
	City  string
	Age   int8
	Score float64
	Tags  []string
	Note  string
}

func qNewUser(id int) *qUser {
	return &qUser{
		ID: id, Email: fmt.Sprint("u", id), City: []string{"Brno", "Oslo", "Prague"}[id%3], Age: int8(id % 50),
		Score: float64(-id), Tags: []string{"all", fmt.Sprint("t", id%4)},
	}
}

// qUsers returns a collection with the keys 1 to n.
func qUsers(t *testing.T, db *mapper.DB, n int) *mapper.Collection[qUser, int] {
	t.Helper()
	users := register[qUser, int](t, db, ifKept(db,
		mapper.Tag("_", "index=City+Age"), mapper.Tag("Email", "unique"), mapper.Tag("City", "index"), mapper.Tag("Score", "index"), mapper.Tag("Tags", "index"))...)
	qImport(t, users, n, func(i int) *qUser { return qNewUser(i + 1) })
	return users
}

func qMock(t *testing.T) (*mock.Store, *mapper.DB) {
	store := mock.NewStore()
	return store, newDB(t, store)
}

func qEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func qIDs[T any](rows []*T) []int {
	return qEach(rows, func(r *T) int { return int(reflect.ValueOf(r).Elem().FieldByName("ID").Int()) })
}

// qFinds demands the keys of a query's results.
func qFinds[T any](t *testing.T, q mapper.Query[T], ids ...int) {
	t.Helper()
	rows, err := q.List(t.Context())
	ok(t, err)
	qEqual(t, qIDs(rows), ids)
	qCounts(t, q, len(ids))
}

func qCounts[T any](t *testing.T, q mapper.Query[T], want int) {
	t.Helper()
	n, err := q.Count(t.Context())
	ok(t, err)
	qEqual(t, n, want)
}

func qRange(from, to int) (ids []int) {
	for id := from; id <= to; id++ {
		ids = append(ids, id)
	}
	return ids
}

func TestPlannerPicksTheIndex(t *testing.T) {
	_, db := qMock(t)
	all := qUsers(t, db, 0).Where()
	oslo := all.Where(mapper.Eq("City", "Oslo"))
	for _, c := range []struct {
		query mapper.Query[qUser]
		want  string
	}{
		{all, "scan all records"},
		{all.OrderBy("-ID"), "scan all records backwards"},
		{all.Where(mapper.In("ID", 1, 2, 2)), "get by key (2 values)"},
		{all.Where(mapper.Gt("ID", 5)), "scan key (1 range)"},
		{oslo.Where(mapper.Eq("Email", "a")), "get by unique index Email (1 value); filter"},
		{all.Where(mapper.Prefix("Email", "a")).OrderBy("Email"), "scan unique index Email (1 range)"},
		{oslo.Offset(2).Limit(3), "scan index City (1 range); skip 2; limit 3"},
		{oslo.Where(mapper.Eq("Age", 3)), "scan index City+Age (1 range)"},
		{oslo.Where(mapper.Ge("Age", 3)).OrderBy("-Age"), "scan index City+Age backwards (1 range)"},
		{oslo.OrderBy("Note"), "scan index City (1 range); sort by Note, key"},
		{all.Where(mapper.In("City", "Oslo", "Brno")), "scan index City (2 ranges); merge by key"},
		{all.Where(mapper.Gt("Score", 1), mapper.Lt("Score", 2)).OrderBy("Score"), "scan index Score (1 range)"},
		{all.OrderBy("-Score"), "scan all of index Score backwards"},
		{all.OrderBy("City", "-Age"), "scan all records; sort by City, -Age, key"},
		{all.Where(mapper.Contains("Tags", "a")), "scan index Tags (1 range)"},
		{all.Where(mapper.Or(mapper.Eq("Score", 1), mapper.Contains("Tags", "a"))), "scan index Score (1 range) + scan index Tags (1 range); merge by key"},
		{all.Where(mapper.Or(mapper.Eq("Score", 1), mapper.Eq("Note", "a"))), "scan all records; filter"},
		{all.Where(mapper.Eq("Age", 3)), "scan all records; filter"},
		{all.Where(mapper.Ne("City", "Oslo")), "scan all records; filter"},
	} {
		if got := c.query.Explain(); got != "users: "+c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

// qCalls demands the calls that do makes.
func qCalls(t *testing.T, store *mock.Store, want string, do func() error) {
	t.Helper()
	store.ResetCalls()
	ok(t, do())
	var got []string
	for _, c := range store.Calls() {
		got = append(got, string(c.Op))
		if c.Op == mock.Get {
			got[len(got)-1] += fmt.Sprint(" ", c.Keys)
		}
	}
	if strings.Join(got, ", ") != want {
		t.Errorf("got the calls %v, want %s", store.Calls(), want)
	}
}

func TestQueriesAndWritesTakeFewRoundTrips(t *testing.T) {
	store, db := qMock(t)
	ctx := t.Context()
	users := qUsers(t, db, 900)
	list := func(q mapper.Query[qUser]) func() error {
		return func() error { _, err := q.List(ctx); return err }
	}
	oslo := users.Where(mapper.Eq("City", "Oslo"))
	qCalls(t, store, "scan, get 300", list(oslo))
	qCalls(t, store, "scan, get 5", list(oslo.Limit(5)))
	qCalls(t, store, "scan, get 5", list(oslo.Offset(200).Limit(5)))
	qCalls(t, store, "scan, get 5", list(users.Where().OrderBy("-Score").Limit(5)))
	qCalls(t, store, "scan, get 5", list(users.Where(mapper.In("City", "Oslo", "Brno")).Limit(5)))
	qCalls(t, store, "scan, get 32", list(oslo.Where(mapper.Eq("Note", "")).Limit(5)))
	qCalls(t, store, "get 2, get 2", list(users.Where(mapper.In("Email", "u1", "u2")).OrderBy("Email")))
	qCalls(t, store, "scan", list(users.Where(mapper.Lt("ID", 100))))
	qCalls(t, store, "", list(oslo.Limit(0)))
	qCalls(t, store, "", list(users.Where(mapper.In[string]("City"))))
	qCalls(t, store, "get 1, commit", func() error { return users.Put(ctx, qNewUser(901)) })
	qCalls(t, store, "commit", func() error { return users.Insert(ctx, qNewUser(902)) })
	qCalls(t, store, "get 1, commit", func() error {
		_, err := users.Modify(ctx, 1, func(u *qUser) error {
			u.Email = "new"
			u.City = "Rome"
			return nil
		})
		return err
	})
}

func TestCountReadsNoRecordsWhereAnIndexSettlesIt(t *testing.T) {
	store, db := qMock(t)
	users := qUsers(t, db, 600)
	store.ResetCalls()
	qCounts(t, users.Where(), 600)
	qCounts(t, users.Where(mapper.Eq("City", "Oslo")).OrderBy("Note"), 200)
	qCounts(t, users.Where(mapper.Eq("City", "Oslo"), mapper.Lt("Age", 10)).Offset(5), 35)
	qCounts(t, users.Where(mapper.In("City", "Oslo", "Brno")).Limit(300), 300)
	qCounts(t, users.Where(mapper.Or(mapper.Contains("Tags", "all"), mapper.Contains("Tags", "t1"))), 600)
	qCounts(t, users.Where(mapper.Or(mapper.Contains("Tags", "t1"), mapper.Eq("City", "Oslo"))), 300)
	qEqual(t, store.Calls().Count(mock.Get), 0)
}

func TestQueriesOnAnEntityNeverWrittenFindNothing(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		users := qUsers(t, db, 0)
		for _, cond := range []mapper.Cond{mapper.Eq("Age", 0), mapper.Eq("City", ""), mapper.Eq("Email", ""), mapper.Eq("ID", 0)} {
			qFinds(t, users.Where(cond))
			_, err := users.Where(cond).First(t.Context())
			fails(t, err, mapper.ErrNotFound, "users")
			n, err := users.Where(cond).Delete(t.Context())
			ok(t, err)
			qEqual(t, n, 0)
		}
	})
}

func TestOffsetAndLimitCutTheSortedWhole(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		users := qUsers(t, db, 40)
		qFinds(t, users.Where().OrderBy("Age").Offset(20).Limit(10), qRange(21, 30)...)
		qFinds(t, users.Where().OrderBy("-Score").Offset(20).Limit(10), qRange(21, 30)...)
		qFinds(t, users.Where(mapper.Lt("ID", 7)).OrderBy("-City"), 5, 2, 4, 1, 6, 3)
	})
}

func TestConditionsConvertValuesThatLoseNothing(t *testing.T) {
	type city string
	_, db := qMock(t)
	users := qUsers(t, db, 4)
	three := uint64(3)
	for _, cond := range []mapper.Cond{
		mapper.Eq("Age", 3.0), mapper.Eq("Age", &three), mapper.Eq("Score", -3), mapper.Eq("City", city("Brno")),
		mapper.In("ID", []uint8{3, 3, 9}), mapper.In[any]("Age", 3, 99.0),
	} {
		qFinds(t, users.Where(cond), 3)
	}
}

func TestATypeThatMarshalsItselfIsComparedForEqualityOnly(t *testing.T) {
	type host struct {
		_    struct{}     `kv:"entity=hosts"`
		ID   int          `kv:"key"`
		Addr netip.Prefix `kv:"index"`
		Seen map[string]int
	}
	_, db := qMock(t)
	hosts := register[host, int](t, db)
	addr := netip.MustParsePrefix("192.0.2.0/24")
	ok(t, hosts.Put(t.Context(), &host{ID: 1, Addr: addr}, &host{ID: 2, Seen: map[string]int{}}))
	qFinds(t, hosts.Where(mapper.Eq("Addr", addr)), 1)
	qFinds(t, hosts.Where(mapper.Ne("Addr", addr)), 2)
	qFinds(t, hosts.Where(mapper.Eq("Seen", nil)), 1)
	for _, cond := range []mapper.Cond{mapper.Lt("Addr", addr), mapper.Eq("Addr", "192.0.2.0/24"), mapper.Eq("Seen", map[string]int{})} {
		_, err := hosts.Where(cond).List(t.Context())
		fails(t, err, mapper.ErrInvalid)
	}
}

func TestAllYieldsARecordOnceWhicheverArmsOfAnOrFindIt(t *testing.T) {
	_, db := qMock(t)
	rows, err := qAll(t.Context(), qUsers(t, db, 9).Where(mapper.Or(mapper.Le("ID", 4), mapper.Eq("City", "Oslo"), mapper.Contains("Tags", "t3"))))
	ok(t, err)
	qEqual(t, slices.Sorted(slices.Values(qIDs(rows))), []int{1, 2, 3, 4, 7})
}

func TestALoopInKeyOrderMeetsEachRecordOnceThoughItMovesInTheIndex(t *testing.T) {
	_, db := qMock(t)
	items := qItems(t, db, 600)
	var seen []int
	for item, err := range items.Where(mapper.Ge("Rank", 0), mapper.Lt("Rank", 30)).OrderBy("ID").All(t.Context()) {
		ok(t, err)
		seen = append(seen, item.ID)
		item.Rank += 10
		ok(t, items.Put(t.Context(), item))
	}
	qEqual(t, seen, qRange(1, 600))
}

func TestAQueryIsAnImmutableValue(t *testing.T) {
	_, db := qMock(t)
	ids := []int{1, 2, 3, 4}
	base := qUsers(t, db, 9).Where(mapper.In("ID", ids)).Where(mapper.Gt("ID", 0)).Where(mapper.Lt("ID", 9)).OrderBy("Note")
	low := base.Where(mapper.Lt("ID", 3)).OrderBy("ID")
	high := base.Where(mapper.Gt("ID", 2)).OrderBy("-ID")
	clear(ids)
	qFinds(t, low, 1, 2)
	qFinds(t, high, 4, 3)
	qFinds(t, base, 1, 2, 3, 4)
}

func TestBadQueriesAreRefusedByEveryCall(t *testing.T) {
	_, db := qMock(t)
	ctx := t.Context()
	users := qUsers(t, db, 3)
	some := users.Where(mapper.Gt("ID", 0))
	for words, q := range map[string]mapper.Query[qUser]{
		"did you mean City":  users.Where(mapper.Not(mapper.Or(mapper.Eq("Ctiy", "Oslo")))),
		"did you mean Score": some.OrderBy("-score"),
		`named ""`:           some.OrderBy(""),
		`named "Street"`:     users.Where(mapper.Eq("City.Street", "")),
		"needs a int8":       users.Where(mapper.Eq("Age", "3")),
		"300":                users.Where(mapper.Lt("Age", 300)),
		"1.5":                users.Where(mapper.In("Age", 1, 1.5)),
		"without loss":       users.Where(mapper.Eq("Score", int64(math.MaxInt64-1))),
		"never nil":          users.Where(mapper.Eq("City", nil)),
		"use Contains":       users.Where(mapper.Eq("Tags", "a")),
		"needs a list":       users.Where(mapper.Contains("City", "a")),
		"Prefix needs":       users.Where(mapper.Prefix("Age", 1)),
		"cannot order":       some.OrderBy("Tags"),
		"zero Cond":          users.Where(mapper.Cond{}),
		"function is nil":    some.Filter(nil),
	} {
		t.Run(words, func(t *testing.T) {
			_, list := q.List(ctx)
			_, all := qAll(ctx, q)
			_, first := q.First(ctx)
			_, count := q.Count(ctx)
			_, _, page := q.Page(ctx, "", 1)
			_, deleted := q.Delete(ctx)
			for _, err := range []error{list, all, first, count, page, deleted} {
				fails(t, err, mapper.ErrInvalid, "users", words)
			}
			qEqual(t, q.Explain(), "error: "+list.Error())
		})
	}
	for _, q := range []mapper.Query[qUser]{some.Limit(-1), some.Offset(-1), {}} {
		_, err := q.First(ctx)
		fails(t, err, mapper.ErrInvalid)
	}
	deep := mapper.Eq("ID", 1)
	for range 100_000 {
		deep = mapper.And(deep)
	}
	_, err := users.Where(deep).Delete(ctx)
	fails(t, err, mapper.ErrTooLarge, "nested")
	qCounts(t, some, 3)
}

func TestQueryDeleteNeedsACondition(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		users := qUsers(t, db, 120)
		for _, q := range []mapper.Query[qUser]{users.Where(), users.Where(mapper.And()), users.Where().Limit(5)} {
			_, err := q.Delete(t.Context())
			fails(t, err, mapper.ErrInvalid, "condition")
		}
		n, err := users.Where(mapper.Ne("Age", 0)).Delete(t.Context())
		ok(t, err)
		qEqual(t, n, 118)
		qFinds(t, users.Where(), 50, 100)
		qSound(t, db)
	})
}

func TestQueryDeleteCountsTheBatchesBeforeAFailure(t *testing.T) {
	store, db := qMock(t)
	users := qUsers(t, db, 500)
	store.On(mock.Commit).Nth(2).Fail(nil)
	n, err := users.Where(mapper.Gt("ID", 0)).Delete(t.Context())
	fails(t, err, mock.ErrInjected)
	if n == 0 {
		t.Fatal("the first batch was not counted")
	}
	qCounts(t, users.Where(), 500-n)
}

func TestQueryDeleteSparesARecordThatNoLongerMatches(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		users := qUsers(t, db, 6)
		moved := qNewUser(4)
		n, err := users.Where(mapper.Eq("City", "Oslo")).Filter(func(*qUser) bool {
			if moved.City != "Rome" {
				moved.City = "Rome"
				ok(t, users.Put(t.Context(), moved))
			}
			return true
		}).Delete(t.Context())
		ok(t, err)
		qEqual(t, n, 1)
		qFinds(t, users.Where(), 2, 3, 4, 5, 6)
	})
}

type qItem struct {
	_    struct{} `kv:"entity=items"`
	ID   int      `kv:"key"`
	Rank int
	Body string
}

func qItems(t *testing.T, db *mapper.DB, n int) *mapper.Collection[qItem, int] {
	t.Helper()
	items := register[qItem, int](t, db, ifKept(db, mapper.Tag("Rank", "index"))...)
	qImport(t, items, n, func(i int) *qItem { return &qItem{ID: i + 1, Rank: (i + 1) % 2} })
	return items
}

func TestAQueryHasNoHiddenCap(t *testing.T) {
	teststores.All(t, func(t *testing.T, place *teststores.Place) {
		n := 25_000
		if place.Kind != "mock" && place.Kind != "bolt" {
			n = 8500 // still more than one chunk
		}
		items := qItems(t, newDB(t, place.Open(t)), n)
		for _, q := range []mapper.Query[qItem]{items.Where(), items.Where(mapper.In("Rank", 0, 1)), items.Where(mapper.Ge("Rank", 0))} {
			qFinds(t, q, qRange(1, n)...)
		}
		rows, err := qAll(t.Context(), items.Where().OrderBy("-Rank"))
		ok(t, err)
		qEqual(t, slices.Sorted(slices.Values(qIDs(rows))), qRange(1, n))
	})
}

func TestAllReadsAChunkAtATimeAndStopsWithItsLoop(t *testing.T) {
	store, db := qMock(t)
	odd := qItems(t, db, 2000).Where(mapper.Eq("Rank", 1))
	qCalls(t, store, "scan, get 256", func() error {
		for _, err := range odd.All(t.Context()) {
			return err
		}
		return nil
	})
	store.On(mock.Scan).Nth(2).Fail(nil)
	rows, err := qAll(t.Context(), odd)
	fails(t, err, mock.ErrInjected, "items")
	qEqual(t, len(rows), 256)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	seen := 0
	for _, err = range odd.All(ctx) {
		seen++
		cancel()
	}
	fails(t, err, context.Canceled)
	qEqual(t, seen, 2)
}

func TestAllTakesFewerRecordsAtATimeWhereTheyAreLarge(t *testing.T) {
	type blob struct {
		_    struct{} `kv:"entity=blobs"`
		ID   int      `kv:"key"`
		Data []byte
	}
	store, db := qMock(t)
	blobs := register[blob, int](t, db)
	for id := range 10 {
		ok(t, blobs.Put(t.Context(), &blob{ID: id + 1, Data: make([]byte, 1<<20)}))
	}
	qCalls(t, store, "scan, scan, scan", func() error {
		rows, err := qAll(t.Context(), blobs.Where())
		qEqual(t, len(rows), 10)
		return err
	})
}

func TestALoopOverAllMayWriteAndGrowTheFile(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		items := qItems(t, db, 300)
		var seen []int
		for item, err := range items.Where().OrderBy("ID").All(t.Context()) {
			ok(t, err)
			seen = append(seen, item.ID)
			if item.ID%20 == 0 {
				item.Body = strings.Repeat("x", 300_000)
				ok(t, items.Put(t.Context(), item))
			}
		}
		qEqual(t, seen, qRange(1, 300))
		qCounts(t, items.Where(mapper.Ne("Body", "")), 15)
	})
}

func TestARecordThatChangesBetweenIndexAndGetMustStillMatch(t *testing.T) {
	qBubble(t, func(t *testing.T, store *mock.Store, db *mapper.DB) {
		items := qItems(t, db, 6)
		other := qItems(t, newDB(t, store.Reopen()), 0)
		store.On(mock.Scan).DelayAfter(time.Second)
		time.AfterFunc(time.Millisecond, func() {
			qNoError(t, other.Put(t.Context(), &qItem{ID: 3, Rank: 7}))
			qNoError(t, other.Delete(t.Context(), 5))
		})
		qFinds(t, items.Where(mapper.Eq("Rank", 1)), 1)
	})
}
