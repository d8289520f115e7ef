package mappersuite_test

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

type keyed[K any] struct {
	_    struct{} `kv:"entity=keyed"`
	ID   K        `kv:"key"`
	Name string
}

func keyedAs[K any](t testing.TB, db *mapper.DB, entity string, opts ...mapper.RegisterOption) *mapper.Collection[named[K], K] {
	t.Helper()
	return register[named[K], K](t, db, append(opts, mapper.Tag("_", "entity="+entity))...)
}

// named is an entity that keyedAs gives its name.
type named[K any] struct {
	ID   K `kv:"key"`
	Name string
}

var autoKey = mapper.Tag("ID", "auto")

// checkKeys stores keys, which are given in order, and refuses the zero one.
func checkKeys[K any](t *testing.T, db *mapper.DB, entity string, keys ...K) {
	t.Helper()
	c := keyedAs[K](t, db, entity)
	want := make([]*named[K], len(keys))
	for i, key := range keys {
		want[i] = &named[K]{ID: key}
	}
	backward := slices.Clone(want)
	slices.Reverse(backward)
	ok(t, c.Insert(t.Context(), backward...))
	fails(t, c.Put(t.Context(), &named[K]{}), mapper.ErrInvalid, entity, "field ID", "zero")
	var zero K
	wantMissing(t, c, zero)
	ok(t, c.Delete(t.Context(), zero))
	wantEqual(t, fetchAll(t, c), want)
	got, err := c.GetMany(t.Context(), keys)
	ok(t, err)
	wantEqual(t, got, want)
}

type seat struct {
	Row    string
	Number int
}

func TestEachKindOfKeySortsByValue(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		checkKeys[int64](t, db, "ints", math.MinInt64, -256, -1, 1, 9, 10, 256, math.MaxInt64)
		checkKeys[uint64](t, db, "uints", 1, math.MaxInt64+1, math.MaxUint64)
		checkKeys(t, db, "strings", "\x00", "A", "a", "a\x00", "a ", "ab", "\xff")
		checkKeys(t, db, "bytes", []byte{0}, []byte{0, 0}, []byte{0, 255}, []byte{1})
		checkKeys(t, db, "uuids", uuid.UUID{15: 1}, uuid.UUID{0: 1})
		checkKeys(t, db, "times", time.Unix(-1, 0).UTC(), time.Unix(0, 0).UTC(), time.Unix(0, 1).UTC())
		checkKeys(t, db, "seats", seat{"", 1}, seat{"a", -1}, seat{"a", 0}, seat{"a", 10}, seat{"aa", 1})
	})
}

func TestRandomStructKeysSortByFieldOrder(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	seats := make([]seat, 1000)
	for i := range seats {
		seats[i] = seat{"\x00\x00\xffa\x00"[r.IntN(3):][:r.IntN(4)], int(int32(r.Uint32())>>r.IntN(32)) | 1}
	}
	slices.SortFunc(seats, func(a, b seat) int { return cmp.Or(cmp.Compare(a.Row, b.Row), cmp.Compare(a.Number, b.Number)) })
	db, _ := mockedDB(t)
	checkKeys(t, db, "seats", slices.Compact(seats)...)
}

func TestATimeKeyIsAnInstantAndAnEmptyKeyIsZero(t *testing.T) {
	db, _ := mockedDB(t)
	times := keyedAs[time.Time](t, db, "times")
	at := time.Now()
	ok(t, times.Put(t.Context(), &named[time.Time]{at, "now"}))
	wantEqual(t, fetch(t, times, at.In(time.FixedZone("", 3600))).Name, "now")
	fails(t, keyedAs[[]byte](t, db, "bytes").Put(t.Context(), &named[[]byte]{ID: []byte{}}), mapper.ErrInvalid, "zero")
}

func TestRecordsOutliveTheDBAndTheGoType(t *testing.T) {
	teststores.All(t, func(t *testing.T, place *teststores.Place) {
		db := newDB(t, place.Open(t))
		ok(t, register[keyed[seat], seat](t, db).Put(t.Context(), &keyed[seat]{ID: seat{"a", 1}, Name: "Ada"}))
		ok(t, keyedAs[int](t, db, "auto", autoKey).Put(t.Context(), &named[int]{}, &named[int]{}))
		ok(t, keyedAs[int](t, db, "auto", autoKey).Delete(t.Context(), 2))
		ok(t, db.Close())

		db = newDB(t, place.Open(t))
		wantEqual(t, fetch(t, keyedAs[seat](t, db, "keyed"), seat{"a", 1}).Name, "Ada")
		next := &named[int]{}
		ok(t, keyedAs[int](t, db, "auto", autoKey).Put(t.Context(), next))
		if next.ID <= 2 {
			t.Fatalf("key %d was given out before", next.ID)
		}
	})
}

func TestAnEntityNeverWrittenIsEmpty(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		c := register[keyed[string], string](t, db)
		err := errorOf(c.Get(t.Context(), "a-token-that-must-stay-secret"))
		wantPlace(t, err, "keyed", "a-token-that-must-stay-secret", "")
		wantEqual(t, err.Error(), `keyed "a-token-…": not found`)
		found, err := c.GetMany(t.Context(), []string{"a", "b"})
		ok(t, err)
		wantEqual(t, found, []*keyed[string]{nil, nil})
		wantEqual(t, len(fetchAll(t, c)), 0)
		wantCount(t, c, 0)
		ok(t, c.Delete(t.Context(), "a"))
		ok(t, c.Delete(t.Context()))
		ok(t, c.Put(t.Context()))
	})
}

func TestAKeyPastTheStoresLimitIsRefusedAndAbsent(t *testing.T) {
	eachStore(t, func(t *testing.T, store stores.Store) {
		ctx := t.Context()
		db := newDB(t, store)
		limit := store.Capabilities().MaxKey
		fits := strings.Repeat("k", limit-20)
		long := strings.Repeat("k", limit+1)
		for _, c := range []*mapper.Collection[named[string], string]{keyedAs[string](t, db, "plain"), keyedAs[string](t, db, "indexed", ifKept(db, mapper.Tag("Name", "index"))...)} {
			ok(t, c.Put(ctx, &named[string]{ID: fits}))
			fails(t, c.Put(ctx, &named[string]{ID: long}), mapper.ErrTooLarge, "field ID", "limit")
			fails(t, c.Insert(ctx, &named[string]{ID: long}), mapper.ErrTooLarge, "field ID", "limit")
			wantMissing(t, c, long)
			wantEqual(t, fetch(t, c, fits).ID, fits)
			ok(t, c.Delete(ctx, long, fits))
			wantCount(t, c, 0)
		}
	})
}

func TestConcurrentInsertsGetDistinctKeys(t *testing.T) {
	eachStore(t, func(t *testing.T, store stores.Store) {
		programs := []*mapper.Collection[named[int], int]{keyedAs[int](t, newDB(t, store), "auto", autoKey), keyedAs[int](t, newDB(t, store), "auto", autoKey)}
		keys := make([]int, 100)
		together(t, len(keys), func(i int) error {
			v := &named[int]{}
			err := programs[i%2].Insert(t.Context(), v)
			keys[i] = v.ID
			return err
		})
		slices.Sort(keys)
		wantEqual(t, keys[0] > 0, true)
		wantEqual(t, len(slices.Compact(keys)), 100)
		wantCount(t, programs[0], 100)
	})
}

func TestAnExplicitKeyRaisesTheCounter(t *testing.T) {
	eachStore(t, func(t *testing.T, store stores.Store) {
		ctx := t.Context()
		c := keyedAs[int](t, newDB(t, store), "auto", autoKey)
		first := &named[int]{}
		second := &named[int]{}
		ok(t, c.Put(ctx, first, &named[int]{ID: 5}, &named[int]{ID: -9}))
		wantEqual(t, first.ID, 6)
		ok(t, c.Put(ctx, &named[int]{ID: 1000}))
		ok(t, c.Delete(ctx, 1000))
		ok(t, keyedAs[int](t, newDB(t, store), "auto", autoKey).Put(ctx, second))
		if second.ID <= 1000 {
			t.Fatalf("key %d is not past the explicit 1000", second.ID)
		}
	})
}

func TestAnAutoKeyNeverReplacesAnotherProgramsRecord(t *testing.T) {
	eachStore(t, func(t *testing.T, store stores.Store) {
		ctx := t.Context()
		db := newDB(t, store)
		mine := keyedAs[int](t, db, "auto", autoKey)
		theirs := keyedAs[int](t, newDB(t, store), "auto")
		for _, put := range []func(*named[int]) error{
			func(v *named[int]) error { return mine.Put(ctx, v) },
			func(v *named[int]) error {
				return db.Update(ctx, func(ctx context.Context) error { return mine.Put(ctx, v) })
			},
		} {
			last := &named[int]{}
			ok(t, mine.Put(ctx, last)) // reserves the keys that follow
			_, err := theirs.Import(ctx, generated(40, func(i int) *named[int] { return &named[int]{last.ID + 1 + i, "theirs"} }))
			ok(t, err)
			ok(t, put(&named[int]{}))
		}
		wantCount(t, mine, 80, mapper.Eq("Name", "theirs"))
		wantCount(t, mine, 84)
	})
}

func TestAKeyMadeAutoStartsPastTheStoredOnes(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		ok(t, keyedAs[int](t, db, "late").Put(t.Context(), &named[int]{ID: 1}, &named[int]{ID: 70}))
		v := &named[int]{}
		ok(t, keyedAs[int](t, db, "late", autoKey).Put(t.Context(), v))
		wantEqual(t, v.ID, 71)
	})
}

func TestNarrowAutoKeysAreAllUsedAndThenRunOut(t *testing.T) {
	db, store := mockedDB(t)
	ctx := t.Context()
	narrow := keyedAs[int8](t, db, "small", autoKey)
	for want := range int8(math.MaxInt8) {
		v := &named[int8]{}
		ok(t, keyedAs[int8](t, newDB(t, store.Reopen()), "small", autoKey).Put(ctx, v))
		wantEqual(t, v.ID, want+1)
	}
	fails(t, narrow.Put(ctx, &named[int8]{}), mapper.ErrTooLarge, "field ID", "widen")

	wide := &named[int64]{}
	late := &named[int8]{}
	ok(t, keyedAs[int64](t, db, "small", autoKey).Put(ctx, wide))
	wantEqual(t, wide.ID, 128)
	fails(t, narrow.Put(ctx, late), mapper.ErrTooLarge, "field ID")
	wantEqual(t, late.ID, 0)

	widest := keyedAs[uint64](t, db, "large", autoKey)
	high := &named[uint64]{}
	ok(t, widest.Put(ctx, &named[uint64]{ID: math.MaxInt64}))
	ok(t, widest.Put(ctx, high))
	wantEqual(t, high.ID, math.MaxInt64+1)
}

func TestAutoKeysAreReservedInBlocks(t *testing.T) {
	db, store := mockedDB(t)
	c := keyedAs[int](t, db, "auto", autoKey)
	store.On(mock.Commit).In("$counters").FailAfter(nil)
	v := &named[int]{}
	err := c.Put(t.Context(), v)
	wantEqual(t, []bool{err != nil, errors.Is(err, mapper.ErrUnknownOutcome), v.ID == 0}, []bool{true, false, true})

	reservations := store.On(mock.Commit).In("$counters").Always().Delay(0)
	for range 1000 {
		ok(t, c.Put(t.Context(), &named[int]{}))
	}
	if n := reservations.Struck(); n == 0 || n > 10 {
		t.Fatalf("1000 keys took %d reservations", n)
	}
}

func TestAutoStringsAndArraysAreUUIDv7(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		text := &named[string]{}
		given := &named[string]{ID: "given"}
		array := &named[[16]byte]{}
		texts := keyedAs[string](t, db, "texts", autoKey)
		arrays := keyedAs[[16]byte](t, db, "arrays", autoKey)
		ok(t, texts.Put(t.Context(), text, given))
		ok(t, arrays.Put(t.Context(), array))
		wantEqual(t, []uuid.Version{uuid.MustParse(text.ID).Version(), uuid.UUID(array.ID).Version()}, []uuid.Version{7, 7})
		wantEqual(t, fetchAll(t, texts), []*named[string]{text, {ID: "given"}})
		wantEqual(t, fetch(t, arrays, array.ID), array)
	})
}
