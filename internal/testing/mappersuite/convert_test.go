package mappersuite_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/memory"
)

// floor is stored as a number that is one higher, so its zero value is not stored as zero.
type floor struct{ n int }

var floors = mapper.Convert(
	func(f floor) (int, error) {
		if f.n == 13 {
			return 0, errors.New("there is no such floor")
		}
		if f.n == 100 {
			panic("it is too high")
		}
		return f.n + 1, nil
	},
	func(n int) (floor, error) {
		if n < 0 {
			return floor{}, errors.New("it is below ground")
		}
		return floor{n - 1}, nil
	})

type (
	term    interface{ isTerm() }
	literal int
	sum     struct{ Terms []term }
	unnamed struct{}
)

func (literal) isTerm() {}
func (*sum) isTerm()    {}
func (unnamed) isTerm() {}

var terms = mapper.Variants(map[string]term{"literal": literal(0), "sum": &sum{}})

type office struct {
	_      struct{} `kv:"entity=offices"`
	ID     floor    `kv:"key"`
	Exit   floor
	Lifts  []floor
	Annex  *floor
	Rents  map[floor]term
	Budget term
}

// keptOpen lets several DBs use one store.
type keptOpen struct{ stores.Store }

func (keptOpen) Close() error { return nil }

func sharedStore(t *testing.T) stores.Store {
	store := memory.New()
	t.Cleanup(func() { ok(t, store.Close()) })
	return keptOpen{store}
}

func officesWhere(t *testing.T, q mapper.Query[office], want ...int) {
	t.Helper()
	var got []int
	for o, err := range q.All(t.Context()) {
		ok(t, err)
		got = append(got, o.ID.n)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got offices %v, want %v", got, want)
	}
}

func TestConvertedFieldsAreStoredAndComparedAsTheOtherType(t *testing.T) {
	for _, codec := range []string{"msgpack", "json"} {
		for _, index := range []string{"", "index"} {
			ctx := t.Context()
			db := newDB(t, memory.New(), floors, terms)
			offices := register[office, floor](t, db, mapper.Tag("_", "codec="+codec),
				mapper.Tag("Exit", index), mapper.Tag("Lifts", index), mapper.Tag("Annex", index))
			first := &office{
				ID: floor{1}, Exit: floor{10}, Lifts: []floor{{2}, {3}}, Annex: &floor{4},
				Rents:  map[floor]term{{5}: literal(0), {6}: nil},
				Budget: &sum{[]term{literal(1), &sum{}, nil}},
			}
			ok(t, offices.Put(ctx, first))
			ok(t, offices.Put(ctx, &office{ID: floor{2}, Exit: floor{9}, Budget: literal(7)}))
			got, err := offices.Get(ctx, floor{1})
			ok(t, err)
			if !reflect.DeepEqual(got, first) {
				t.Fatalf("got %+v, want %+v", got, first)
			}
			officesWhere(t, offices.Where().OrderBy("Exit"), 2, 1)
			officesWhere(t, offices.Where(mapper.Eq("Exit", floor{10})), 1)
			officesWhere(t, offices.Where(mapper.Eq("Exit", 10)), 2)
			officesWhere(t, offices.Where(mapper.In("ID", []floor{{2}, {7}})), 2)
			officesWhere(t, offices.Where(mapper.Contains("Lifts", floor{3})), 1)
			officesWhere(t, offices.Where(mapper.Ge("Annex", &floor{4})), 1)
			officesWhere(t, offices.Where(mapper.Eq("Budget.literal", 7)), 2)
			officesWhere(t, offices.Where(mapper.Ne("Budget.sum", nil)), 1)
			qProblems(t, db)
		}
	}
}

func TestRandomConvertedValuesAreFoundAsTheirModelSays(t *testing.T) {
	teststores.Each(t, func(t *testing.T, place *teststores.Place) {
		dice := qDice{rand.New(rand.NewPCG(16, 1))}
		offices := register[office, floor](t, newDB(t, place.Open(t), floors, terms),
			mapper.Tag("Exit", "index"), mapper.Tag("Budget.literal", "index"))
		var model [8]*office
		for range 20 {
			o := &office{ID: floor{dice.IntN(len(model)-1) + 1}, Exit: floor{dice.IntN(4)}}
			o.Budget = qPick[term](dice, nil, &sum{}, literal(0), literal(1))
			ok(t, offices.Put(t.Context(), o))
			model[o.ID.n] = o

			var want []int
			for id, other := range model {
				if other != nil && (other.Exit.n > o.Exit.n || other.Budget == literal(0)) {
					want = append(want, id)
				}
			}
			officesWhere(t, offices.Where(mapper.Or(mapper.Gt("Exit", o.Exit), mapper.Eq("Budget.literal", 0))).OrderBy("ID"), want...)
		}
	})
}

func TestARecordThatLacksAConvertedFieldHasItsZeroValue(t *testing.T) {
	type before struct {
		_  struct{} `kv:"entity=offices"`
		ID floor    `kv:"key"`
	}
	db := newDB(t, memory.New(), floors, terms)
	ok(t, register[before, floor](t, db).Put(t.Context(), &before{ID: floor{1}}))
	offices := register[office, floor](t, db, mapper.Tag("Exit", "index"))
	officesWhere(t, offices.Where(mapper.Eq("Exit", floor{})), 1)
	fails(t, offices.Put(t.Context(), &office{}), mapper.ErrInvalid, "ID")
}

func TestAConversionThatFailsNamesTheFieldAndWritesNothing(t *testing.T) {
	offices := register[office, floor](t, newDB(t, memory.New(), floors, terms))
	for want, bad := range map[string]office{
		"Exit|no such floor":               {Exit: floor{13}},
		"Lifts|panic":                      {Lifts: []floor{{100}}},
		"Annex|could not be read back":     {Annex: &floor{-5}},
		"Budget|unnamed|mapper.Variants":   {Budget: unnamed{}},
		"Budget.sum.Terms|nil *mappersuit": {Budget: &sum{[]term{(*sum)(nil)}}},
	} {
		bad.ID = floor{1}
		fails(t, offices.Put(t.Context(), &bad), mapper.ErrInvalid, strings.Split(want, "|")...)
	}
	endless := &sum{}
	endless.Terms = []term{endless}
	fails(t, offices.Put(t.Context(), &office{ID: floor{1}, Budget: endless}), mapper.ErrTooLarge, "Budget")
	officesWhere(t, offices.Where())
}

func TestAVariantThatAProgramLacksIsAnErrorAndIsKept(t *testing.T) {
	for _, codec := range []string{"codec=msgpack", "codec=json"} {
		ctx := t.Context()
		store := sharedStore(t)
		oldDB := newDB(t, store, floors, mapper.Variants(map[string]term{"literal": literal(0)}))
		old := register[office, floor](t, oldDB, mapper.Tag("_", codec))
		current := register[office, floor](t, newDB(t, store, floors, terms), mapper.Tag("_", codec))
		ok(t, current.Put(ctx, &office{ID: floor{1}, Budget: &sum{}}))

		_, err := old.Get(ctx, floor{1})
		fails(t, err, mapper.ErrSchema, "Budget", "variant", "mapper.Variants")
		qProblems(t, oldDB)
		_, err = old.Modify(ctx, floor{1}, func(*office) error { return nil })
		fails(t, err, mapper.ErrSchema, "Budget", "sum")
		officesWhere(t, current.Where(mapper.Ne("Budget.sum", nil)), 1)

		ok(t, old.Put(ctx, &office{ID: floor{1}, Budget: literal(3)}))
		officesWhere(t, current.Where(mapper.Eq("Budget.sum", nil), mapper.Eq("Budget.literal", 3)), 1)
	}
}

func TestBadConversionsAreRefusedByOpen(t *testing.T) {
	type tagged struct {
		Name string `kv:"unique"`
	}
	for want, opt := range map[string]mapper.Option{
		"more than one":  floors,
		"one is nil":     mapper.Convert[literal, int](nil, nil),
		"tag of Name":    mapper.Convert(func(tagged) (int, error) { return 0, nil }, func(int) (tagged, error) { return tagged{}, nil }),
		"interface type": mapper.Variants(map[string]int{"one": 1}),
		"at least one":   mapper.Variants[term](nil),
		"value is nil":   mapper.Variants(map[string]term{"none": nil}),
		"another name":   mapper.Variants(map[string]term{"a": literal(0), "b": literal(1)}),
		"a.b":            mapper.Variants(map[string]term{"a.b": literal(0)}),
		"a,key":          mapper.Variants(map[string]term{"a,key": literal(0)}),
	} {
		_, err := mapper.Open(t.Context(), "mem:", floors, opt)
		fails(t, err, mapper.ErrInvalid, want)
	}
}

func TestRegisterRefusesWhatCannotWorkThroughAConversion(t *testing.T) {
	type stored struct{ Rev int }
	type endless struct{ Next floor }
	type row struct {
		_     struct{} `kv:"entity=rows"`
		ID    int      `kv:"key"`
		Floor floor
	}
	asStruct := mapper.Convert(func(f floor) (stored, error) { return stored{f.n}, nil }, func(s stored) (floor, error) { return floor{s.Rev}, nil })
	_, err := mapper.Register[row, int](t.Context(), newDB(t, memory.New(), asStruct), mapper.Tag("Floor.Rev", "version"))
	fails(t, err, mapper.ErrInvalid, "Floor.Rev", "conversion")

	_, err = mapper.Register[row, int](t.Context(), newDB(t, memory.New(), asStruct), mapper.Tag("_", "codec=stdjson"))
	fails(t, err, mapper.ErrInvalid, "Floor", "Convert")

	asEndless := mapper.Convert(func(floor) (endless, error) { return endless{}, nil }, func(endless) (floor, error) { return floor{}, nil })
	_, err = mapper.Register[row, int](t.Context(), newDB(t, memory.New(), asEndless))
	fails(t, err, mapper.ErrInvalid, "without end")
}

func TestConversionsApplyToKVAndMigrations(t *testing.T) {
	ctx := t.Context()
	seconds := mapper.Convert(
		func(at time.Time) (string, error) { return fmt.Sprint(at.Unix()), nil },
		func(text string) (time.Time, error) {
			n, err := strconv.ParseInt(text, 10, 64)
			return time.Unix(n, 0), err
		})
	db := newDB(t, memory.New(), floors, terms, seconds)

	budgets, err := kv.Open[term](ctx, db, "budgets")
	ok(t, err)
	ok(t, budgets.Set(ctx, "a", literal(1), kv.TTL(time.Hour)))
	for _, want := range []bool{true, false} {
		swapped, err := budgets.CompareAndSwap(ctx, "a", literal(1), &sum{})
		ok(t, err)
		if swapped != want {
			t.Fatalf("swapped is %v, want %v", swapped, want)
		}
	}
	times, err := kv.Open[time.Time](ctx, db, "times")
	ok(t, err)
	ok(t, times.Set(ctx, "whole", time.Unix(5, 0)))
	fails(t, times.Set(ctx, "part", time.Unix(5, 1)), mapper.ErrInvalid, "Value", "Equal")

	ok(t, register[office, floor](t, db).Put(ctx, &office{ID: floor{1}, Budget: literal(1)}))
	steps := []migrate.Step{{Name: "raise", Run: func(ctx context.Context, m *migrate.Migration) error {
		return migrate.Transform(ctx, m, func(old, next *office) error {
			next.Budget = &sum{[]term{old.Budget, literal(2)}}
			return nil
		})
	}}}
	ok(t, migrate.DryRun(ctx, db, steps))
	ok(t, migrate.Run(ctx, db, steps))

	steps = append(steps, migrate.Step{Name: "drop", Run: func(ctx context.Context, m *migrate.Migration) error {
		return m.DropField(ctx, "offices", "Budget.sum")
	}})
	fails(t, migrate.Run(ctx, db, steps), mapper.ErrInvalid, "Budget", "0 variants")
	officesWhere(t, register[office, floor](t, db).Where(mapper.Ne("Budget.sum", nil)), 1)
}

func TestVerifyDecodesWithTheGoType(t *testing.T) {
	type narrow struct {
		_    struct{} `kv:"entity=offices"`
		ID   int      `kv:"key"`
		Exit int8
	}
	type wide struct {
		_    struct{} `kv:"entity=offices"`
		ID   int      `kv:"key"`
		Exit int
	}
	store := sharedStore(t)
	oldDB := newDB(t, store)
	register[narrow, int](t, oldDB)
	ok(t, register[wide, int](t, newDB(t, store)).Put(t.Context(), &wide{ID: 2, Exit: -300}))
	qProblems(t, oldDB) // only this program's type is too narrow

	db := newDB(t, store, floors, terms)
	register[office, floor](t, db)
	problems, err := db.Verify(t.Context())
	ok(t, err)
	if len(problems) != 1 || problems[0].Kind != mapper.BadRecord || problems[0].Field != "Exit" {
		t.Fatalf("got %v, want a bad record with the field Exit", problems)
	}
}
