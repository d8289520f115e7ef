package mappersuite_test

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/apd/v3"
	"github.com/quagmt/udecimal"
	"github.com/shopspring/decimal"

	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/mapper"
)

// figures has one number in each exact type.
type figures struct {
	ID     int `kv:"key"`
	Spring decimal.Decimal
	APD    apd.Decimal
	U      udecimal.Decimal
	Int    *big.Int // a hundred times the number
	Rat    big.Rat
	Float  *big.Float
}

var (
	figureFields  = []string{"Spring", "APD", "U", "Rat", "Float"}
	figuresEntity = mapper.Tag("_", "entity=figures")
)

func figuresOf(t *testing.T, id int, digits string) *figures {
	f := &figures{ID: id, Spring: decimal.RequireFromString(digits), U: udecimal.MustParse(digits)}
	ok(t, f.APD.UnmarshalText([]byte(digits)))
	f.Int = f.Spring.Shift(2).BigInt()
	f.Rat.Set(f.Spring.Rat())
	f.Float = new(big.Float).SetPrec(uint(50 + id)).SetRat(&f.Rat)
	return f
}

// details shows each number with its scale or precision.
func (f *figures) details() string {
	return fmt.Sprint(f.Spring.Coefficient(), f.Spring.Exponent(), &f.APD, f.U, f.U.Prec(), f.Int, &f.Rat, f.Float.Text('p', 0), f.Float.Prec())
}

func figureIDs(t *testing.T, q mapper.Query[figures], want ...int) {
	t.Helper()
	rows, err := q.List(t.Context())
	ok(t, err)
	if got := qEach(rows, func(f *figures) int { return f.ID }); !slices.Equal(got, want) {
		t.Fatalf("%s\ngot %v, want %v", q.Explain(), got, want)
	}
}

func TestExactNumbersCompareByValueAndKeepTheirScale(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		for _, codec := range builtInCodecs {
			options := []mapper.RegisterOption{mapper.Tag("_", "entity=figures_"+codec+",codec="+codec)}
			for _, field := range figureFields {
				if codec == "msgpack" {
					options = append(options, ifKept(db, mapper.Tag(field, "index"))...)
				}
			}
			c := register[figures, int](t, db, options...)
			var rows []*figures
			for i, digits := range []string{"10", "3.00", "9", "-0.25", "3", "0.00"} {
				rows = append(rows, figuresOf(t, i+1, digits))
			}
			ok(t, c.Put(t.Context(), rows...))
			stored, err := c.Where().OrderBy("ID").List(t.Context())
			ok(t, err)
			if got, want := qEach(stored, (*figures).details), qEach(rows, (*figures).details); !slices.Equal(got, want) {
				t.Fatalf("%s: got %q, want %q", codec, got, want)
			}

			three := figuresOf(t, 0, "3.0")
			threes := []any{3, uint8(3), 3.0, "3.000", three.Spring, &three.APD, three.U, big.NewInt(3), &three.Rat, three.Float}
			for i, field := range figureFields {
				figureIDs(t, c.Where().OrderBy(field), 4, 6, 2, 5, 3, 1)
				figureIDs(t, c.Where(mapper.Gt(field, big.NewRat(26, 3))).OrderBy("-"+field), 1, 3)
				figureIDs(t, c.Where(mapper.In(field, 0, -0.25)).OrderBy("ID"), 4, 6)
				for j, value := range threes {
					if j%len(figureFields) == i || !testing.Short() {
						figureIDs(t, c.Where(mapper.Eq(field, value)).OrderBy("ID"), 2, 5)
					}
				}
			}
			figureIDs(t, c.Where(mapper.Gt("Int", 299.5)).OrderBy("Int"), 2, 5, 3, 1)
		}
		qSound(t, db)
	})
}

func TestAFloatInAConditionStandsForItsDigits(t *testing.T) {
	_, db := qMock(t)
	c := register[figures, int](t, db, figuresEntity)
	ok(t, c.Put(t.Context(), figuresOf(t, 3, "19.99"))) // its Float has 53 bits
	for _, field := range figureFields {
		figureIDs(t, c.Where(mapper.Eq(field, 19.99)), 3)
	}
	figureIDs(t, c.Where(mapper.Eq("Spring", float32(19.99))), 3)
}

func TestZeroAndMissingNumbersAreZero(t *testing.T) {
	type older struct {
		ID int `kv:"key"`
	}
	store, db := qMock(t)
	ok(t, register[older, int](t, db, figuresEntity).Put(t.Context(), &older{1}))
	c := register[figures, int](t, newDB(t, store), figuresEntity, mapper.Tag("Spring", "index"))
	half := decimal.RequireFromString("9.50")
	ok(t, c.Put(t.Context(), &figures{ID: 2}, &figures{ID: 3, Spring: half.Sub(half), Float: new(big.Float)}))
	for _, field := range []string{"Spring", "APD", "U", "Rat"} {
		figureIDs(t, c.Where(mapper.Eq(field, decimal.Zero)), 1, 2, 3)
	}
	figureIDs(t, c.Where(mapper.Eq("Float", 0)), 3)
	figureIDs(t, c.Where(mapper.Eq("Float", nil)), 1, 2)
}

type taxBand struct {
	Percent decimal.Decimal `kv:"key"`
	Limit   *apd.Decimal    `kv:"unique"`
}

type taxedSale struct {
	_       struct{}        `kv:"entity=sales"`
	ID      int             `kv:"key"`
	Percent decimal.Decimal `kv:"ref=bands,ondelete=cascade"`
}

func TestEqualNumbersAreOneKeyAndOneUniqueValue(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		ctx := t.Context()
		d := decimal.RequireFromString
		bands := register[taxBand, decimal.Decimal](t, db, mapper.Tag("_", "entity=bands"))
		sales := register[taxedSale, int](t, db)
		ok(t, bands.Insert(ctx, &taxBand{d("7.50"), apd.New(15, -1)}))
		fails(t, bands.Insert(ctx, &taxBand{Percent: d("7.5")}), mapper.ErrExists, "bands 7.5")
		fails(t, bands.Insert(ctx, &taxBand{d("21"), apd.New(150, -2)}), mapper.ErrExists, "Limit")
		band, err := bands.Get(ctx, d("7.500"))
		ok(t, err)
		if band.Percent.Exponent() != -2 {
			t.Fatalf("the key came back with the exponent %d", band.Percent.Exponent())
		}
		ok(t, sales.Put(ctx, &taxedSale{ID: 1, Percent: d("7.5000")}))
		fails(t, sales.Put(ctx, &taxedSale{ID: 2, Percent: d("75")}), mapper.ErrInvalid, "bands 75")
		qSound(t, db)
		ok(t, bands.Delete(ctx, d("75e-1")))
		fails(t, errorOf(sales.Get(ctx, 1)), mapper.ErrNotFound)
	})
}

func TestCompareAndSwapComparesNumbersByValue(t *testing.T) {
	_, db := qMock(t)
	d := decimal.RequireFromString
	balances, err := kv.Open[[]decimal.Decimal](t.Context(), db, "balances")
	ok(t, err)
	ok(t, balances.Set(t.Context(), "ada", []decimal.Decimal{d("3.00")}))
	for _, old := range []string{"30", "3.01", "3"} {
		swapped, err := balances.CompareAndSwap(t.Context(), "ada", []decimal.Decimal{d(old)}, nil)
		ok(t, err)
		if swapped != (old == "3") {
			t.Fatalf("for %s, swapped is %v", old, swapped)
		}
	}
}

func TestNumbersBeyondTheLimitsAreRefusedByField(t *testing.T) {
	_, db := qMock(t)
	c := register[figures, int](t, db, figuresEntity)
	huge := new(big.Int).Lsh(big.NewInt(1), 1<<26)
	long := udecimal.MustParse(strings.Repeat("9", 150))
	for _, bad := range []struct {
		field, cause string
		row          *figures
	}{
		{"Spring", "10000 digits", &figures{Spring: decimal.New(1, math.MaxInt32)}},
		{"Spring", "10000 digits", &figures{Spring: decimal.New(1, math.MinInt32)}},
		{"APD", "NaN", &figures{APD: apd.Decimal{Form: apd.NaN}}},
		{"APD", "infinity", &figures{APD: apd.Decimal{Form: apd.Infinite}}},
		{"U", "200 characters", &figures{U: long.Mul(long)}},
		{"Int", "10000 digits", &figures{Int: huge}},
		{"Rat", "10000 digits", &figures{Rat: *new(big.Rat).SetInt(huge)}},
		{"Float", "infinity", &figures{Float: big.NewFloat(math.Inf(1))}},
		{"Float", "10000 digits", &figures{Float: new(big.Float).SetMantExp(big.NewFloat(1), 1<<30)}},
		{"Float", "32768 bits", &figures{Float: big.NewFloat(1).SetPrec(1 << 20)}},
	} {
		bad.row.ID = 1
		fails(t, c.Put(t.Context(), bad.row), mapper.ErrInvalid, bad.field, bad.cause)
	}
	for _, field := range append(slices.Clone(figureFields), "Int") {
		for _, value := range []any{math.NaN(), math.Inf(-1), decimal.New(1, math.MaxInt32), huge, "1e999999999", "ten", true} {
			fails(t, errorOf(c.Where(mapper.Lt(field, value)).List(t.Context())), mapper.ErrInvalid, field)
		}
	}
}

func TestNumbersWorkInsideOtherValues(t *testing.T) {
	type money struct {
		decimal.Decimal
		Currency string
	}
	type basket struct {
		_      struct{}       `kv:"entity=baskets,codec=json"`
		ID     int            `kv:"key"`
		Total  money          `kv:"index"`
		Prices []*apd.Decimal `kv:"index"`
		ByRate map[udecimal.Decimal]big.Int
	}
	_, db := qMock(t)
	c := register[basket, int](t, db)
	rate := udecimal.MustParse("7.50")
	ok(t, c.Put(t.Context(), &basket{
		ID:     1,
		Total:  money{decimal.New(300, -2), "EUR"},
		Prices: []*apd.Decimal{nil, apd.New(150, -2)},
		ByRate: map[udecimal.Decimal]big.Int{rate: *big.NewInt(4)},
	}))
	got, err := c.Where(mapper.Eq("Total", money{decimal.New(3, 0), "EUR"}), mapper.Contains("Prices", 1.5)).First(t.Context())
	ok(t, err)
	count := got.ByRate[rate]
	qEqual(t, fmt.Sprint(got.Total.Exponent(), got.Prices, &count), "-2 [<nil> 1.50] 4")
}

func TestSavingAndJoinsFollowADecimalKey(t *testing.T) {
	type sale struct {
		_       struct{}        `kv:"entity=sales"`
		ID      int             `kv:"key"`
		Percent decimal.Decimal `kv:"ref=bands"`
		Band    *taxBand        `kv:"join=Percent"`
	}
	_, db := qMock(t)
	ctx := t.Context()
	register[taxBand, decimal.Decimal](t, db, mapper.Tag("_", "entity=bands"))
	sales := register[sale, int](t, db)
	band := &taxBand{Percent: decimal.New(2000, -2)}
	ok(t, sales.Saving("Band").Put(ctx, &sale{ID: 1, Band: band}, &sale{ID: 2, Percent: decimal.New(2, 1), Band: band}))
	rows, err := sales.With("Band").Where(mapper.Eq("Percent", 20)).List(ctx)
	ok(t, err)
	qEqual(t, qEach(rows, func(s *sale) int32 { return s.Band.Percent.Exponent() }), []int32{-2, -2})
	qSound(t, db)
}
