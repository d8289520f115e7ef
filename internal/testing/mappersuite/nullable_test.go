package mappersuite_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"math/big"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/guregu/null/v6"
	"github.com/guregu/null/v6/zero"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/shopspring/decimal"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

// actsAsPointer checks a wrapper type, given two valid values in order and the plain value of the first.
func actsAsPointer[W any](t *testing.T, low, high W, plain any) {
	t.Helper()
	var none W
	for _, codec := range []string{"msgpack", "json"} {
		ctx := t.Context()
		things := program[scored[W]](t, mock.NewStore(), codec, mapper.Tag("_", "unique=Score+ID"))
		all := []*scored[W]{{1, high}, {2, none}, {3, low}}
		ok(t, things.Put(ctx, all...))
		for _, want := range all {
			wantEqual(t, fetch(t, things, want.ID), want)
		}
		wantScored(t, things.Where().OrderBy("Score"), 2, 3, 1)
		wantScored(t, things.Where(mapper.Eq("Score", nil)), 2)
		wantScored(t, things.Where(mapper.Eq("Score", none)), 2)
		wantScored(t, things.Where(mapper.Eq("Score", plain)), 3)
		wantScored(t, things.Where(mapper.Eq("Score", &low)), 3)
		wantScored(t, things.Where(mapper.Lt("Score", high)), 3)
		wantScored(t, things.Where(mapper.In("Score", none, high)).OrderBy("ID"), 1, 2)
		wantScored(t, things.Where(mapper.Eq("Score.Valid", false)), 2)
		wantScored(t, things.Where(mapper.Ne("Score.Valid", false)).OrderBy("ID"), 1, 3)
	}
}

// mood is a wrapper only by how it passes itself to SQL.
type mood struct {
	Name  string
	Valid bool
}

func (m mood) Value() (driver.Value, error) {
	return sql.NullString{String: m.Name, Valid: m.Valid}.Value()
}

func TestAWrapperActsAsAPointer(t *testing.T) {
	at := time.Unix(1e9, 0).UTC()
	actsAsPointer(t, sql.NullString{Valid: true}, sql.NullString{String: "a", Valid: true}, "")
	actsAsPointer(t, sql.NullInt64{Int64: -1, Valid: true}, sql.NullInt64{Valid: true}, -1)
	actsAsPointer(t, sql.NullTime{Valid: true}, sql.NullTime{Time: at, Valid: true}, time.Time{})
	actsAsPointer(t, sql.Null[float32]{V: 9, Valid: true}, sql.Null[float32]{V: 10, Valid: true}, 9)
	actsAsPointer(t, sql.Null[qPair]{Valid: true}, sql.Null[qPair]{V: qPair{B: 1}, Valid: true}, qPair{})
	actsAsPointer(t, uuid.NullUUID{Valid: true}, uuid.NullUUID{UUID: uuid.Max, Valid: true}, uuid.Nil)
	actsAsPointer(t, null.StringFrom(""), null.StringFrom("null"), "")
	actsAsPointer(t, null.ValueFrom(false), null.ValueFrom(true), false)
	actsAsPointer(t, zero.NewInt(0, true), zero.IntFrom(1), 0)
	actsAsPointer(t, pgtype.Text{Valid: true}, pgtype.Text{String: "a", Valid: true}, "")
	actsAsPointer(t, mood{Valid: true}, mood{"calm", true}, "")
	actsAsPointer(t, pgtype.Date{Time: at, Valid: true}, pgtype.Date{InfinityModifier: pgtype.Infinity, Valid: true}, at)
	earliest := pgtype.Timestamptz{InfinityModifier: pgtype.NegativeInfinity, Valid: true}
	actsAsPointer(t, earliest, pgtype.Timestamptz{Valid: true}, earliest)
	actsAsPointer(t, pgtype.Interval{Valid: true}, pgtype.Interval{Months: 1, Valid: true}, pgtype.Interval{Valid: true})
}

func TestWrappersOfNumbers(t *testing.T) {
	type thing struct {
		ID      int `kv:"key"`
		Price   decimal.NullDecimal
		Numeric pgtype.Numeric
	}
	ctx := t.Context()
	things := program[thing](t, mock.NewStore(), "json")
	price := decimal.NewNullDecimal(decimal.New(300, -2))
	ok(t, things.Put(ctx,
		&thing{ID: 1, Price: price, Numeric: pgtype.Numeric{Int: big.NewInt(15), Exp: -1, Valid: true}},
		&thing{ID: 2, Price: decimal.NullDecimal{Decimal: decimal.Zero}, Numeric: pgtype.Numeric{NaN: true, Valid: true}}))
	found, err := things.Where(mapper.Le("Price", decimal.New(3, 0))).List(ctx)
	ok(t, err)
	if len(found) != 1 || !found[0].Price.Decimal.Equal(price.Decimal) || found[0].Numeric.Int.Int64() != 15 || found[0].Numeric.Exp != -1 {
		t.Fatalf("got %+v", found)
	}
	wantEqual(t, fetch(t, things, 2).Numeric, pgtype.Numeric{NaN: true, Valid: true})
}

func TestAStructThatMerelyHasAValidFieldIsNoWrapper(t *testing.T) {
	type coupon struct {
		Code  string
		Valid bool
	}
	things := program[scored[coupon]](t, mock.NewStore(), "msgpack")
	spent := &scored[coupon]{1, coupon{Code: "SPRING"}}
	ok(t, things.Put(t.Context(), spent))
	wantEqual(t, fetch(t, things, 1), spent)
	wantScored(t, things.Where(mapper.Eq("Score.Code", "SPRING"), mapper.Eq("Score.Valid", false)), 1)
}

func TestAWrapperThatWouldLoseAValueIsRefused(t *testing.T) {
	type thing struct {
		ID   int `kv:"key"`
		Name sql.NullString
		At   pgtype.Timestamp
	}
	ctx := t.Context()
	things := program[thing](t, mock.NewStore(), "msgpack")
	fails(t, things.Put(ctx, &thing{ID: 1, Name: sql.NullString{String: "Ada"}}), mapper.ErrInvalid, "field Name", "Valid is false")
	both := pgtype.Timestamp{Time: time.Unix(1, 0), InfinityModifier: pgtype.Infinity, Valid: true}
	fails(t, things.Put(ctx, &thing{ID: 1, At: both}), mapper.ErrInvalid, "field At", "InfinityModifier")
}

func TestAWrapperIsAValueInAnyCondition(t *testing.T) {
	things := program[scored[*int64]](t, mock.NewStore(), "msgpack")
	ok(t, things.Put(t.Context(), &scored[*int64]{ID: 1}, &scored[*int64]{2, new(int64(5))}))
	wantScored(t, things.Where(mapper.Eq("Score", null.IntFrom(5))), 2)
	wantScored(t, things.Where(mapper.Eq("Score", sql.NullInt32{})), 1)

	wrapped := program[scored[sql.NullInt64]](t, mock.NewStore(), "msgpack")
	ok(t, wrapped.Put(t.Context(), &scored[sql.NullInt64]{1, null.IntFrom(5).NullInt64}))
	wantScored(t, wrapped.Where(mapper.Gt("Score.Int64", 4)).OrderBy("Score.Int64"), 1)
	_, err := wrapped.Where(mapper.Eq("Score.Valid", 1)).List(t.Context())
	fails(t, err, mapper.ErrInvalid, "Score.Valid")
}

func TestWrappersUnderUniqueRefAndExpires(t *testing.T) {
	type team struct {
		_  struct{} `kv:"entity=teams"`
		ID int64    `kv:"key,auto"`
	}
	type member struct {
		_      struct{}       `kv:"entity=members"`
		ID     int            `kv:"key"`
		Email  sql.NullString `kv:"unique"`
		TeamID null.Int       `kv:"ref=teams,ondelete=unlink"`
		Team   *team          `kv:"join=TeamID"`
		Until  sql.NullTime   `kv:"expires"`
	}
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		ctx := t.Context()
		teams := register[team, int64](t, db)
		members := register[member, int](t, db)
		blank := sql.NullString{Valid: true}
		ok(t, members.Put(ctx, &member{ID: 1}, &member{ID: 2}, &member{ID: 3, Email: blank}))
		fails(t, members.Put(ctx, &member{ID: 4, Email: blank}), mapper.ErrExists, "Email")
		fails(t, members.Put(ctx, &member{ID: 4, TeamID: null.IntFrom(99)}), mapper.ErrInvalid, "TeamID")

		ada := &member{ID: 5, Team: &team{}}
		ok(t, members.Saving("Team").Put(ctx, ada))
		wantEqual(t, ada.TeamID, null.IntFrom(ada.Team.ID))
		wantEqual(t, fetch(t, members.With("Team"), 5), ada)
		wantEqual(t, fetch(t, members.With("Team"), 1), &member{ID: 1})
		ok(t, teams.Delete(ctx, ada.Team.ID))
		wantEqual(t, fetch(t, members, 5), &member{ID: 5})

		ok(t, members.Put(ctx, &member{ID: 6, Until: sql.NullTime{Time: time.Unix(1, 0), Valid: true}}))
		_, err := members.Get(ctx, 6)
		fails(t, err, mapper.ErrNotFound)
		wantNoProblems(t, db)
	})
}

func TestAPlainFieldBecomesAWrapperAndBack(t *testing.T) {
	eachAtomicStore(t, func(t *testing.T, store stores.Store) {
		ctx := t.Context()
		ok(t, program[unscored](t, store, "msgpack").Put(ctx, &unscored{1}))
		ok(t, program[scored[int64]](t, store, "msgpack").Put(ctx, &scored[int64]{2, 7}))
		wrapped := program[scored[null.Int]](t, store, "msgpack")
		ok(t, wrapped.Put(ctx, &scored[null.Int]{ID: 3}))
		wantEqual(t, fetch(t, wrapped, 1).Score, null.IntFrom(0))
		wantEqual(t, fetch(t, program[scored[*int64]](t, store, "msgpack"), 2).Score, new(int64(7)))

		ok(t, migrate.Run(ctx, newDB(t, store), []migrate.Step{{Name: "no nulls", Run: func(ctx context.Context, m *migrate.Migration) error {
			return migrate.Transform(ctx, m, func(old *scored[null.Int], next *scored[int64]) error {
				next.Score = old.Score.ValueOr(-1)
				return nil
			}, migrate.Tag[scored[null.Int]]("_", "entity=things"), migrate.Tag[scored[int64]]("_", "entity=things"))
		}}}))
		wantScored(t, program[scored[int64]](t, store, "msgpack").Where().OrderBy("Score"), 3, 1, 2)
	})
}
