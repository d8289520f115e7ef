package mappersuite_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"

	"github.com/kvmap/kvmap/lazy"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

// These are things that programs do in good faith, and that could lose data.

type apiLogin struct {
	Name string
	Hash string `json:"-"`
}

func (l apiLogin) MarshalJSON() ([]byte, error) { return json.Marshal(l.Name) }

func (l *apiLogin) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &l.Name) }

func TestJSONMethodsForAnAPIHideNothingFromTheStore(t *testing.T) {
	for _, codec := range []string{"msgpack", "json"} {
		logins := program[valued[apiLogin]](t, mock.NewStore(), codec)
		ok(t, logins.Put(t.Context(), &valued[apiLogin]{1, apiLogin{"ada", "secret"}}))
		if got := fetch(t, logins, 1).V; got.Hash != "secret" {
			t.Errorf("%s: got %+v", codec, got)
		}
	}
}

type currencyCode struct{ Text string }

func (c currencyCode) MarshalText() ([]byte, error) { return []byte(c.Text), nil }

func (c *currencyCode) UnmarshalText(text []byte) error {
	c.Text = string(text)
	if len(text) != 3 {
		return errors.New("a code has three letters")
	}
	return nil
}

func TestAValueThatItsTypeCannotReadBackIsRefused(t *testing.T) {
	codes := program[valued[currencyCode]](t, mock.NewStore(), "msgpack")
	fails(t, codes.Put(t.Context(), &valued[currencyCode]{1, currencyCode{"EURO"}}), mapper.ErrInvalid, "field V", "three letters")
	ok(t, codes.Put(t.Context(), &valued[currencyCode]{1, currencyCode{"EUR"}}, &valued[currencyCode]{ID: 2}))
}

func TestAListOfSmallEnumsIsAList(t *testing.T) {
	type role uint8
	users := program[valued[[]role]](t, mock.NewStore(), "msgpack", mapper.Tag("V", "unique"))
	ok(t, users.Put(t.Context(), &valued[[]role]{1, []role{1, 2}}))
	fails(t, users.Put(t.Context(), &valued[[]role]{2, []role{2, 3}}), mapper.ErrExists)
	ok(t, errorOf(users.Where(mapper.Contains("V", role(2))).First(t.Context())))
}

func payroll(t *testing.T, n int, opts ...mapper.RegisterOption) (*mapper.DB, *mapper.Collection[valued[int], int]) {
	db := newDB(t, mock.NewStore())
	pay := register[valued[int], int](t, db, append(opts, mapper.Tag("_", "entity=pay"))...)
	for id := 1; id <= n; id++ {
		ok(t, pay.Put(t.Context(), &valued[int]{id, 100 + id}))
	}
	return db, pay
}

func TestALoopInATransactionSeesItsOwnWritesAhead(t *testing.T) {
	db, pay := payroll(t, 5)
	var seen []valued[int]
	ok(t, db.Update(t.Context(), func(ctx context.Context) error {
		for p, err := range pay.Where(mapper.Gt("V", 0)).All(ctx) {
			ok(t, err)
			if p.ID == 1 {
				ok(t, errors.Join(pay.Delete(ctx, 2), pay.Put(ctx, &valued[int]{3, 7}, &valued[int]{4, -1})))
			}
			seen = append(seen, *p)
		}
		return nil
	}))
	if got := fmt.Sprint(seen); got != "[{1 101} {3 7} {5 105}]" {
		t.Errorf("the loop saw %s", got)
	}
}

func TestALoopThatRaisesItsIndexedFieldMeetsEachRecordOnce(t *testing.T) {
	const n = 1000
	db, pay := payroll(t, n, mapper.Tag("V", "index"))
	raise := func(ctx context.Context) error {
		visits := 0
		for p, err := range pay.Where(mapper.Ge("V", 100)).All(ctx) {
			visits++
			if err != nil || visits > n {
				return errors.Join(err, errors.New("a record came twice"))
			}
			p.V += 10 * n
			ok(t, pay.Put(ctx, p))
		}
		return nil
	}
	ok(t, raise(t.Context()))
	ok(t, db.Update(t.Context(), raise))
	if got := fetch(t, pay, n).V; got != 100+21*n {
		t.Errorf("the last record has %d after two raises", got)
	}
}

type lowered struct {
	_     struct{} `kv:"entity=lowered"`
	Email string   `kv:"key"`
}

func (l *lowered) Validate() error {
	l.Email = strings.ToLower(l.Email)
	return nil
}

func TestValidateCannotChangeTheKey(t *testing.T) {
	accounts := register[lowered, string](t, newDB(t, mock.NewStore()))
	fails(t, accounts.Put(t.Context(), &lowered{Email: "Ada@example.com"}), mapper.ErrInvalid, "Validate changed the key")
	ok(t, accounts.Put(t.Context(), &lowered{Email: "ada@example.com"}))
}

type neverValid struct {
	_    struct{} `kv:"entity=nevervalid"`
	ID   int64    `kv:"key,auto"`
	Fine bool
}

func (n *neverValid) Validate() error {
	if !n.Fine {
		return errors.New("not fine")
	}
	return nil
}

func TestARefusedKeyDoesNotRaiseTheCounter(t *testing.T) {
	things := register[neverValid, int64](t, newDB(t, mock.NewStore()))
	fails(t, things.Put(t.Context(), &neverValid{ID: math.MaxInt64}), mapper.ErrInvalid)
	next := &neverValid{Fine: true}
	ok(t, things.Put(t.Context(), next))
	if next.ID != 1 {
		t.Errorf("the next key is %d", next.ID)
	}
}

type shelf struct {
	_     struct{}           `kv:"entity=shelves"`
	ID    int                `kv:"key"`
	Books lazy.Many[shelved] `kv:"backref=ShelfID"`
}

type shelved struct {
	_       struct{} `kv:"entity=shelved"`
	ID      int      `kv:"key"`
	ShelfID int      `kv:"ref=shelves,ondelete=cascade"`
	Shelf   *shelf   `kv:"join=ShelfID"`
}

func TestABackrefAndAJoinThatDisagreeAreRefused(t *testing.T) {
	shelves := register[shelf, int](t, newDB(t, mock.NewStore())).Saving("Books.Shelf")
	book := &shelved{ID: 1, Shelf: &shelf{ID: 1}}
	next := &shelf{ID: 2}
	next.Books.Set([]*shelved{book})
	fails(t, shelves.Put(t.Context(), next), mapper.ErrInvalid, "disagree")
	book.Shelf = next
	ok(t, shelves.Put(t.Context(), next))
}

func TestABackrefIsSavedUnderKeysOfEverySize(t *testing.T) {
	db := newDB(t, mock.NewStore())
	shelves := register[shelf, int](t, db).Saving("Books.Shelf")
	books := register[shelved, int](t, db)
	for _, key := range []int{1, 127, 128, 255, 256, 40_000, 70_000, math.MaxInt32, -1, -200, -40_000} {
		parent := &shelf{ID: key}
		parent.Books.Set([]*shelved{{ID: key, Shelf: parent}})
		ok(t, shelves.Put(t.Context(), parent))
		wantEqual(t, fetch(t, books, key).ShelfID, key)
	}
}

func TestAChildWrittenAfterItsParentsDeletionIsRefused(t *testing.T) {
	db := newDB(t, mock.NewStore())
	shelves := register[shelf, int](t, db)
	books := register[shelved, int](t, db)
	ok(t, shelves.Put(t.Context(), &shelf{ID: 1}))
	fails(t, db.Update(t.Context(), func(ctx context.Context) error {
		return errors.Join(shelves.Delete(ctx, 1), books.Put(ctx, &shelved{ID: 1, ShelfID: 1}))
	}), mapper.ErrInvalid, "shelves 1")
	ok(t, db.Update(t.Context(), func(ctx context.Context) error {
		return errors.Join(books.Put(ctx, &shelved{ID: 1, ShelfID: 1}), shelves.Delete(ctx, 1))
	}))
	fails(t, errorOf(books.Get(t.Context(), 1)), mapper.ErrNotFound)
}

func TestAMisspeltRefCanBeCorrected(t *testing.T) {
	db := newDB(t, mock.NewStore())
	ok(t, register[shelf, int](t, db).Put(t.Context(), &shelf{ID: 1}))
	labels := func(target string) *mapper.Collection[valued[int], int] {
		return register[valued[int], int](t, db, mapper.Tag("_", "entity=labels"), mapper.Tag("V", "ondelete=restrict,ref="+target))
	}
	fails(t, labels("shelfs").Put(t.Context(), &valued[int]{1, 1}), mapper.ErrInvalid, "did you mean shelves")
	ok(t, labels("shelves").Put(t.Context(), &valued[int]{1, 1}))
}

func TestImportRefusesEntitiesThatPointIntoAReusedBuffer(t *testing.T) {
	lines := program[valued[[]byte]](t, mock.NewStore(), "msgpack")
	var text strings.Builder
	for i := range 300 {
		fmt.Fprintf(&text, "%0100d\n", i)
	}
	n, err := lines.Import(t.Context(), func(yield func(*valued[[]byte], error) bool) {
		scanner := bufio.NewScanner(strings.NewReader(text.String()))
		for id := 1; scanner.Scan(); id++ {
			if !yield(&valued[[]byte]{id, scanner.Bytes()}, nil) {
				return
			}
		}
	})
	fails(t, err, mapper.ErrInvalid, "entity 1 changed")
	if n != 0 {
		t.Errorf("%d were written", n)
	}
}

func TestOverlappingWritesSpoilTheirTransaction(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := mock.NewStore()
		db := newDB(t, store)
		things := register[named[int], int](t, db, mapper.Tag("_", "entity=things"))
		store.On(mock.Get).Delay(time.Second)
		fails(t, db.Update(t.Context(), func(ctx context.Context) error {
			first := make(chan error)
			go func() { first <- things.Insert(ctx, &named[int]{ID: 1}) }()
			synctest.Wait()
			fails(t, things.Insert(ctx, &named[int]{ID: 2}), mapper.ErrInvalid, "at the same time")
			return <-first
		}), mapper.ErrInvalid, "at the same time")
		if left := fetchAll(t, things); len(left) > 0 {
			t.Errorf("%d records were written", len(left))
		}
	})
}

func TestASlowReadingUpdateGetsItsTurnAmongWriters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, pay := payroll(t, 3)
		writing, stop := context.WithCancel(t.Context())
		defer stop()
		go func() {
			for i := 0; pay.Put(writing, &valued[int]{1, i}) == nil; i++ {
				select {
				case <-time.After(300 * time.Millisecond): // never at the instant that a run begins, which it could overtake
				case <-writing.Done():
				}
			}
		}()
		runs := 0
		ok(t, db.Update(t.Context(), func(ctx context.Context) error {
			runs++
			defer time.Sleep(10 * time.Second)
			return errorOf(pay.Where().List(ctx))
		}))
		if runs != 2 {
			t.Errorf("it ran %d times", runs)
		}
	})
}

func TestAnErrorShowsTheStartOfAUUIDKey(t *testing.T) {
	things := register[named[uuid.UUID], uuid.UUID](t, newDB(t, mock.NewStore()), mapper.Tag("_", "entity=things"))
	fails(t, errorOf(things.Get(t.Context(), uuid.MustParse("01a2d604-0000-7000-8000-000000000000"))), mapper.ErrNotFound, "things 01a2d604…")
}

func TestAHungShardDoesNotHoldUpEveryRecord(t *testing.T) {
	store := mock.NewShardedStore()
	things := program[named[int]](t, store, "msgpack")
	var all []*named[int]
	for id := range 1000 {
		all = append(all, &named[int]{ID: id + 1})
	}
	timeouts := store.On(mock.Commit).Always().Fail(context.DeadlineExceeded)
	err := things.Insert(t.Context(), all...)
	fails(t, err, mapper.ErrSkipped)
	if partial, _ := errors.AsType[*mapper.PartialError](err); len(partial.Failed) != len(all) || timeouts.Struck() > 100 {
		t.Errorf("%d records failed, after %d timeouts", len(partial.Failed), timeouts.Struck())
	}
}
