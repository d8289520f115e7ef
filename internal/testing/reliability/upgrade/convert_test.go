package upgrade_test

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/apd/v3"
	"github.com/shopspring/decimal"

	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

// oldDecimal is stored as a decimal.Decimal is without its conversion.
type oldDecimal struct{ value decimal.Decimal }

func (d oldDecimal) MarshalBinary() ([]byte, error)     { return d.value.MarshalBinary() }
func (d *oldDecimal) UnmarshalBinary(form []byte) error { return d.value.UnmarshalBinary(form) }

func old(text string) oldDecimal { return oldDecimal{decimal.RequireFromString(text)} }

type coin[D any] struct {
	_     struct{} `kv:"entity=coins"`
	Value D        `kv:"key"`
	Name  string   `kv:"index"`
}

// mint has a key that is a reference, and is itself referred to.
type mint[D any] struct {
	_    struct{} `kv:"entity=mints"`
	Coin D        `kv:"key,ref=coins"`
}

type purse[D any] struct {
	_     struct{} `kv:"entity=purses"`
	ID    int      `kv:"key"`
	Coins []D      `kv:"ref=coins,ondelete=restrict"`
	Mint  *D       `kv:"ref=mints"`
}

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		ok(t, err)
		return v
	}
}

func connect(t *testing.T, store stores.Store, opts ...mapper.Option) *mapper.DB {
	t.Helper()
	db := must(mapper.New(t.Context(), store, opts...))(t)
	t.Cleanup(func() { ok(t, db.Close()) })
	return db
}

// oldCoins returns a store with a coin, a mint and a purse for each value, in the old form.
func oldCoins(t *testing.T, values ...string) *mock.Store {
	t.Helper()
	server := mock.NewStore()
	db := connect(t, server.Shared())
	coins := must(mapper.Register[coin[oldDecimal], oldDecimal](t.Context(), db))(t)
	mints := must(mapper.Register[mint[oldDecimal], oldDecimal](t.Context(), db))(t)
	purses := must(mapper.Register[purse[oldDecimal], int](t.Context(), db))(t)
	for i, text := range values {
		ok(t, coins.Put(t.Context(), &coin[oldDecimal]{Value: old(text), Name: text}))
		ok(t, mints.Put(t.Context(), &mint[oldDecimal]{Coin: old(text)}))
		ok(t, purses.Put(t.Context(), &purse[oldDecimal]{ID: i + 1, Coins: []oldDecimal{old(text)}, Mint: new(old(text))}))
	}
	return server
}

var someCoins = []string{"12", "9.50", "-3"}

func registerCoins(ctx context.Context, db *mapper.DB) (*mapper.Collection[coin[decimal.Decimal], decimal.Decimal], error) {
	return mapper.Register[coin[decimal.Decimal], decimal.Decimal](ctx, db)
}

// checkConverted demands that someCoins, and all that refers to them, are numbers already.
func checkConverted(t *testing.T, server *mock.Store) {
	t.Helper()
	ctx := t.Context()
	db := connect(t, server.Shared(), mapper.KeepOldForms())
	coins := must(registerCoins(ctx, db))(t)
	var got []string
	for _, c := range must(coins.Where().OrderBy("Value").List(ctx))(t) {
		got = append(got, withScale(c.Value))
	}
	if want := []string{"-3e0", "950e-2", "12e0"}; !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
	equal := decimal.RequireFromString("9.5")
	mints := must(mapper.Register[mint[decimal.Decimal], decimal.Decimal](ctx, db))(t)
	must(mints.Get(ctx, equal))(t)
	purses := must(mapper.Register[purse[decimal.Decimal], int](ctx, db))(t)
	found := must(purses.Where(mapper.Contains("Coins", equal), mapper.Eq("Mint", equal)).List(ctx))(t)
	if len(found) != 1 || found[0].ID != 2 {
		t.Fatalf("found %v, want purse 2", found)
	}
	fails(t, coins.Delete(ctx, equal), mapper.ErrReferenced)
	ok(t, purses.Put(ctx, found[0]))
	if problems := must(db.Verify(ctx))(t); len(problems) > 0 {
		t.Fatalf("Verify found %v", problems)
	}
}

func TestAKeyAndItsReferencesAreConvertedFromEitherSide(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := oldCoins(t, someCoins...)
		db := connect(t, server.Shared())
		must(registerCoins(t.Context(), db))(t)
		checkConverted(t, server)
		ok(t, migrate.Run(t.Context(), db, []migrate.Step{{Name: "first", Run: func(context.Context, *migrate.Migration) error { return nil }}}))

		server = oldCoins(t, someCoins...)
		must(mapper.Register[purse[decimal.Decimal], int](t.Context(), connect(t, server.Shared())))(t)
		checkConverted(t, server)
	})
}

func TestConversionSurvivesAKillAtEveryCommit(t *testing.T) {
	for n, killed := 1, true; killed; n++ {
		synctest.Test(t, func(t *testing.T) {
			server := oldCoins(t, someCoins...)
			dying := server.Shared()
			fault := dying.On(mock.Commit).WithBookkeeping().Nth(n).Always().Fail(nil)
			_, err := registerCoins(t.Context(), connect(t, dying))
			killed = fault.Struck() > 0
			if killed == (err == nil) || !killed && n < 10 {
				t.Fatalf("commit %d: killed is %v, and Register returned %v", n, killed, err)
			}
			must(mapper.Register[purse[decimal.Decimal], int](t.Context(), connect(t, server.Shared())))(t)
			checkConverted(t, server)
		})
	}
}

func TestProgramsThatStartTogetherConvertOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := oldCoins(t, someCoins...)
		var programs sync.WaitGroup
		for range 3 {
			db := connect(t, server.Shared())
			programs.Go(func() {
				coins, err := registerCoins(t.Context(), db)
				if err == nil {
					_, err = coins.Get(t.Context(), decimal.RequireFromString("12.0"))
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		programs.Wait()
		checkConverted(t, server)
	})
}

func TestARunningProgramCannotWriteTheOldForm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := oldCoins(t, someCoins...)
		earlier := must(registerCoins(t.Context(), connect(t, server.Shared(), mapper.KeepOldForms())))(t)
		must(registerCoins(t.Context(), connect(t, server.Shared())))(t)
		fails(t, earlier.Put(t.Context(), &coin[decimal.Decimal]{Value: decimal.NewFromInt(5)}), mapper.ErrSchema)
		checkConverted(t, server)
	})
}

func mentions(t *testing.T, err, kind error, words ...string) {
	t.Helper()
	fails(t, err, kind)
	for _, word := range words {
		if !strings.Contains(fmt.Sprint(err), word) {
			t.Errorf("%q lacks %s", err, word)
		}
	}
}

func TestKeysThatCollideAreNamedAndCanBeMended(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		server := oldCoins(t, append(slices.Clone(someCoins), "12.0")...)
		_, err := registerCoins(ctx, connect(t, server.Shared()))
		mentions(t, err, mapper.ErrExists, `coins "12"`, `coins "12.0"`, "KeepOldForms")

		db := connect(t, server.Shared(), mapper.KeepOldForms())
		extra := decimal.RequireFromString("12.0")
		ok(t, must(mapper.Register[purse[decimal.Decimal], int](ctx, db))(t).Delete(ctx, 4))
		ok(t, must(mapper.Register[mint[decimal.Decimal], decimal.Decimal](ctx, db))(t).Delete(ctx, extra))
		ok(t, must(registerCoins(ctx, db))(t).Delete(ctx, extra))
		must(registerCoins(ctx, connect(t, server.Shared())))(t)
		checkConverted(t, server)
	})
}

type holder[V any] struct {
	_     struct{} `kv:"entity=holders"`
	ID    int      `kv:"key"`
	Value V        `kv:"unique"`
}

// oldHolders returns a store with a holder for each value.
func oldHolders[V any](t *testing.T, values ...V) *mock.Store {
	t.Helper()
	server := mock.NewStore()
	holders := must(mapper.Register[holder[V], int](t.Context(), connect(t, server.Reopen())))(t)
	for i, v := range values {
		ok(t, holders.Put(t.Context(), &holder[V]{ID: i + 1, Value: v}))
	}
	return server
}

// oldText is stored as a type that marshals itself as text is.
type oldText struct{ text string }

func (o oldText) MarshalText() ([]byte, error) { return []byte(o.text), nil }

func (o *oldText) UnmarshalText(text []byte) error {
	o.text = string(text)
	return nil
}

func TestValuesThatCannotBeConvertedChangeNothing(t *testing.T) {
	ctx := t.Context()
	server := oldHolders(t, old("1.5"), old("1.50"))
	_, err := mapper.Register[holder[decimal.Decimal], int](ctx, connect(t, server.Reopen()))
	mentions(t, err, mapper.ErrExists, "holders 1", "holders 2", "Value")

	server = oldHolders(t, oldText{"1"}, oldText{"one"})
	asNumber := mapper.Convert(
		func(o oldText) (int, error) { return strconv.Atoi(o.text) },
		func(n int) (oldText, error) { return oldText{strconv.Itoa(n)}, nil })
	_, err = mapper.Register[holder[oldText], int](ctx, connect(t, server.Reopen(), asNumber))
	mentions(t, err, mapper.ErrInvalid, "holders 2", "Value", "KeepOldForms")
	holders := must(mapper.Register[holder[oldText], int](ctx, connect(t, server.Reopen())))(t)
	ok(t, holders.Put(ctx, must(holders.Get(ctx, 2))(t)))
}

// oldNull is stored as a sql.NullString is without its conversion.
type oldNull struct {
	String string
	Valid  bool `kv:"name=Valid"`
}

// checkKept demands that the one holder in a store opens with a value, and can be written back.
func checkKept[V any](t *testing.T, server *mock.Store, want string) {
	t.Helper()
	holders := must(mapper.Register[holder[V], int](t.Context(), connect(t, server.Reopen())))(t)
	kept := must(holders.Get(t.Context(), 1))(t)
	if got := fmt.Sprint(kept.Value); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	ok(t, holders.Put(t.Context(), kept))
}

func TestValuesThatOnlyAnOldFormHoldsStillOpen(t *testing.T) {
	checkKept[sql.NullString](t, oldHolders(t, oldNull{String: "left over"}), "{left over false}")
	checkKept[*sql.NullString](t, oldHolders(t, &oldNull{}), "&{ false}")
	checkKept[*apd.Decimal](t, oldHolders(t, &oldText{"NaN"}), "NaN")
}

func TestOldFormsAreKeptUntilTheRecordIsMended(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		server := oldCoins(t, someCoins...)
		zero := decimal.RequireFromString("0.00")
		earlier := must(registerCoins(ctx, connect(t, server.Shared(), mapper.KeepOldForms())))(t)
		ok(t, earlier.Put(ctx, &coin[decimal.Decimal]{Value: zero}))

		coins := must(registerCoins(ctx, connect(t, server.Shared())))(t)
		must(coins.Get(ctx, zero))(t)
		_, err := coins.Where().OrderBy("Value").List(ctx)
		mentions(t, err, mapper.ErrInvalid, "Value", "old form")
		_, err = coins.Where(mapper.Gt("Value", zero)).List(ctx)
		mentions(t, err, mapper.ErrInvalid, "Value", "old form")
		ok(t, earlier.Delete(ctx, zero))
		must(registerCoins(ctx, connect(t, server.Shared())))(t)
		checkConverted(t, server)
	})
}

func TestASecretThatWasStoredInClearIsConverted(t *testing.T) {
	server := oldHolders(t, "swordfish")
	holders := must(mapper.Register[holder[secret], int](t.Context(), connect(t, server.Reopen())))(t)
	if n := must(holders.Where(mapper.Eq("Value", secret("swordfish"))).Count(t.Context()))(t); n != 1 {
		t.Errorf("found %d records, want 1", n)
	}
	for _, space := range must(server.Spaces(t.Context()))(t) {
		err := txn.Each(t.Context(), server, stores.Range{Space: space}, func(e stores.Entry) error {
			if bytes.Contains(slices.Concat(e.Key, e.Value), []byte("swordfish")) {
				t.Errorf("%s has the secret in clear", space)
			}
			return nil
		})
		ok(t, err)
	}
}

func TestConvertIsAppliedOnceToATypeThatKeepsItsKind(t *testing.T) {
	type label string
	wrap := mapper.Convert(
		func(l label) (string, error) { return "<" + string(l), nil },
		func(s string) (label, error) { return label(s[1:]), nil })
	server := oldHolders[label](t, "abc")
	for range 2 {
		holders := must(mapper.Register[holder[label], int](t.Context(), connect(t, server.Reopen(), wrap)))(t)
		if got := must(holders.Get(t.Context(), 1))(t).Value; got != "abc" {
			t.Errorf("got %q", got)
		}
	}
	plain := must(mapper.Register[holder[string], int](t.Context(), connect(t, server.Reopen())))(t)
	if got := must(plain.Get(t.Context(), 1))(t).Value; got != "<abc" {
		t.Errorf("the store has %q", got)
	}
}

func TestNullsNoLongerCollideOnceConverted(t *testing.T) {
	server := oldHolders(t, oldNull{}, oldNull{"a", true})
	holders := must(mapper.Register[holder[sql.NullString], int](t.Context(), connect(t, server.Reopen())))(t)
	ok(t, holders.Put(t.Context(), &holder[sql.NullString]{ID: 3}))
	fails(t, holders.Put(t.Context(), &holder[sql.NullString]{ID: 4, Value: sql.NullString{String: "a", Valid: true}}), mapper.ErrExists)
}

func TestPendingStepsRunOnTheOldFormsFirst(t *testing.T) {
	type namedCoin struct {
		_     struct{}        `kv:"entity=coins"`
		Value decimal.Decimal `kv:"key"`
		Name  string
	}
	synctest.Test(t, func(t *testing.T) {
		server := oldCoins(t, someCoins...)
		db := connect(t, server.Shared())
		step := migrate.Step{Name: "names", Run: func(ctx context.Context, m *migrate.Migration) error {
			if _, err := registerCoins(ctx, db); err != nil {
				return err
			}
			return migrate.Transform(ctx, m, func(old *coin[decimal.Decimal], next *namedCoin) error {
				next.Name = "worth " + old.Value.String()
				return nil
			})
		}}
		ok(t, migrate.Run(t.Context(), db, []migrate.Step{step}))
		coins := must(mapper.Register[namedCoin, decimal.Decimal](t.Context(), db))(t)
		if got := must(coins.Get(t.Context(), decimal.RequireFromString("9.500")))(t).Name; got != "worth 9.5" {
			t.Errorf("got %q", got)
		}
	})
}

func TestAShardedStoreKeepsTheOldForms(t *testing.T) {
	db := connect(t, mock.NewShardedStore())
	before := must(mapper.Register[mint[oldDecimal], oldDecimal](t.Context(), db))(t)
	ok(t, before.Put(t.Context(), &mint[oldDecimal]{Coin: old("1.50")}))
	after := must(mapper.Register[mint[decimal.Decimal], decimal.Decimal](t.Context(), db))(t)
	ok(t, after.Put(t.Context(), must(after.Get(t.Context(), decimal.RequireFromString("1.50")))(t)))
	must(before.Get(t.Context(), old("1.50")))(t)
}
