package mappersuite_test

import (
	"testing"
	"time"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

// program registers one version of the entity "things" in a DB of its own.
func program[T any](t testing.TB, store stores.Store, codec string, opts ...mapper.RegisterOption) *mapper.Collection[T, int] {
	t.Helper()
	return register[T, int](t, newDB(t, store), append(opts, mapper.Tag("_", "entity=things,codec="+codec))...)
}

func TestAnOldProgramKeepsTheFieldsThatItLacks(t *testing.T) {
	type oldPart struct{ A string }
	type newPart struct {
		A string
		B int
	}
	type oldThing struct {
		ID   int `kv:"key"`
		Name string
		Part *oldPart
		List []oldPart
		Map  map[string]oldPart
	}
	type newThing struct {
		ID    int    `kv:"key"`
		Added []byte // not last, where a decoder would get by without skipping
		Name  string
		Part  *newPart
		List  []newPart
		Map   map[string]newPart
	}
	for _, codecs := range [][2]string{{"msgpack", "msgpack"}, {"json", "json"}, {"msgpack", "json"}} {
		t.Run(codecs[0]+" beside "+codecs[1], func(t *testing.T) {
			eachStore(t, func(t *testing.T, store stores.Store) {
				ctx := t.Context()
				old := program[oldThing](t, store, codecs[0])
				ok(t, old.Put(ctx, &oldThing{ID: 2, Part: &oldPart{"p"}}))
				next := program[newThing](t, store, codecs[1])
				wantEqual(t, fetch(t, next, 2), &newThing{ID: 2, Part: &newPart{A: "p"}})
				ok(t, next.Put(ctx, &newThing{1, []byte{}, "a", &newPart{"p", 1}, []newPart{{"x", 2}, {"y", 3}}, map[string]newPart{"k": {"m", 4}, "gone": {"n", 5}}}))

				v := fetch(t, old, 1)
				v.Name = "b"
				v.Part.A = "q"
				v.List = []oldPart{{"y"}, {"z"}, {"x"}}
				v.Map = map[string]oldPart{"k": {"o"}}
				ok(t, old.Put(ctx, v))
				want := &newThing{1, []byte{}, "b", &newPart{"q", 1}, []newPart{{"y", 3}, {"z", 0}, {"x", 2}}, map[string]newPart{"k": {"o", 4}}}
				wantEqual(t, fetch(t, next, 1), want)

				v.List[0].A = "edited" // or removed, and another added: nothing tells
				fails(t, old.Put(ctx, v), mapper.ErrSchema, "field List")
				wantEqual(t, fetch(t, next, 1), want)
				ok(t, old.Put(ctx, &oldThing{ID: 1}))
				wantEqual(t, fetch(t, next, 1), &newThing{ID: 1, Added: []byte{}})
			})
		})
	}
}

func TestAnOldProgramKeepsUpIndexesVersionsAndExpiries(t *testing.T) {
	type newThing struct {
		ID      int       `kv:"key"`
		Name    string    `kv:"unique"`
		Group   int       `kv:"index"`
		Version int       `kv:"version"`
		Until   time.Time `kv:"expires"`
	}
	eachAtomicStore(t, func(t *testing.T, store stores.Store) {
		ctx := t.Context()
		old := program[named[int]](t, store, "msgpack")
		next := program[newThing](t, store, "msgpack")
		v := &newThing{ID: 1, Name: "a", Group: 7, Until: time.Unix(time.Now().Unix()+3600, 0).UTC()}
		ok(t, next.Put(ctx, v, &newThing{ID: 3, Name: "c", Group: 7}))

		ok(t, old.Delete(ctx, 3))
		ok(t, old.Put(ctx, &named[int]{1, "b"}, &named[int]{2, "c"}))
		fails(t, old.Put(ctx, &named[int]{4, "b"}), mapper.ErrExists, "field Name")
		wantEqual(t, fetchAll(t, next), []*newThing{{1, "b", 7, 2, v.Until}, {ID: 2, Name: "c", Version: 1}})
		fails(t, next.Put(ctx, v), mapper.ErrConflict)
		wantEqual(t, storedEntries(t, store, "things")[0].Expires, v.Until.UnixMilli())
		wantCount(t, next, 1, mapper.Eq("Group", 7))
		wantSound(t, newDB(t, store))
	})
}

func TestNumbersWidenAndAreNeverCutShort(t *testing.T) {
	eachAtomicStore(t, func(t *testing.T, store stores.Store) {
		ctx := t.Context()
		old := program[valued[int8]](t, store, "json", mapper.Tag("V", "index"))
		ok(t, old.Put(ctx, &valued[int8]{1, -5}))
		next := program[valued[int64]](t, store, "msgpack")
		ok(t, next.Put(ctx, &valued[int64]{2, 300}))
		wantEqual(t, fetchAll(t, next), []*valued[int64]{{1, -5}, {2, 300}})
		wantCount(t, next, 1, mapper.Eq("V", -5))
		for _, c := range []*mapper.Collection[valued[int8], int]{old, program[valued[int8]](t, store, "json")} {
			wantEqual(t, fetch(t, c, 1).V, -5)
			err := errorOf(c.Get(ctx, 2))
			fails(t, err, mapper.ErrSchema)
			wantEqual(t, err.Error(), "things 2: field V: stored 300 does not fit int8")
		}
	})
}

// changeError registers Old, and returns the error from registering New after it.
func changeError[Old, New any](t *testing.T, opts ...mapper.RegisterOption) error {
	store := mock.NewStore()
	old := program[Old](t, store, "msgpack")
	before := storedEntries(t, store, "$catalog")
	err := registerError[New, int](t, newDB(t, store), append(opts, mapper.Tag("_", "entity=things"))...)
	wantEqual(t, storedEntries(t, store, "$catalog"), before)
	wantCount(t, old, 0)
	return err
}

func TestChangesThatWouldMisreadAreRefused(t *testing.T) {
	type (
		rekeyed struct {
			ID int
			V  int `kv:"key"`
		}
		first  struct{ First string }
		given  struct{ Given string }
		refers struct {
			N int `kv:"ref=things"`
		}
		counts struct {
			N int `kv:"version"`
			M int
		}
		expires struct {
			At time.Time `kv:"expires"`
		}
	)
	for words, err := range map[[2]string]error{
		{"field V", "stored as int64, and declared as string"}: changeError[valued[int], valued[string]](t),
		{"field V", "declared as int32"}:                       changeError[valued[int64], valued[int32]](t),
		{"field V", "declared as uint64"}:                      changeError[valued[int8], valued[uint64]](t),
		{"field V", "declared as float64"}:                     changeError[valued[int64], valued[float64]](t),
		{"field V", "declared as [4]byte"}:                     changeError[valued[[]byte], valued[[4]byte]](t),
		{"field V", "declared as []string"}:                    changeError[valued[string], valued[[]string]](t),
		{"field V", "the stored key is ID"}:                    changeError[valued[int], rekeyed](t),
		{"field V", "name=Name"}:                               changeError[named[int], valued[string]](t),
		{"field V.Given", "name=First"}:                        changeError[valued[[]first], valued[[]given]](t),
		{"field V.N", "refer to things"}:                       changeError[valued[refers], valued[struct{ N int }]](t, mapper.Tag("V.N", "ref=b")),
		{"field V.M", "version field is V.N"}:                  changeError[valued[counts], valued[struct{ N, M int }]](t, mapper.Tag("V.M", "version")),
		{"field V.At", "expire by"}:                            changeError[valued[expires], valued[struct{ At time.Time }]](t),
		{"field V.At", "do not expire"}:                        changeError[valued[struct{ At time.Time }], valued[expires]](t),
	} {
		fails(t, err, mapper.ErrSchema, "things", words[0], words[1], "migration")
	}
}

func TestAKeyStructCannotChangeItsOrder(t *testing.T) {
	type swapped struct {
		Number int
		Row    string
	}
	db, _ := mockedDB(t)
	register[keyed[seat], seat](t, db)
	fails(t, registerError[keyed[swapped], swapped](t, db), mapper.ErrSchema, "field ID", "order")
}

func TestARenamedFieldKeepsItsDataByItsStoredName(t *testing.T) {
	eachAtomicStore(t, func(t *testing.T, store stores.Store) {
		ok(t, program[named[int]](t, store, "msgpack", mapper.Tag("Name", "index")).Put(t.Context(), &named[int]{1, "Ada"}))
		renamed := program[valued[string]](t, store, "msgpack", mapper.Tag("V", "name=Name"))
		wantEqual(t, fetch(t, renamed, 1).V, "Ada")
		wantCount(t, renamed, 1, mapper.Eq("V", "Ada"))
	})
}

func TestRegisteringWhatIsKnownChangesNothing(t *testing.T) {
	store := mock.NewStore()
	both := func() {
		program[valued[int8]](t, store, "json")
		program[valued[int16]](t, store, "msgpack", mapper.Tag("V", "index"))
	}
	both()
	before := storedEntries(t, store, "$catalog")
	both()
	wantEqual(t, storedEntries(t, store, "$catalog"), before)
}

func TestAFloatIsNeverRoundedForAnOldProgram(t *testing.T) {
	for _, codec := range builtInCodecs {
		store := mock.NewStore()
		old := program[valued[float32]](t, store, codec)
		ok(t, old.Put(t.Context(), &valued[float32]{1, 0.1}))
		next := program[valued[float64]](t, store, codec)
		ok(t, next.Put(t.Context(), &valued[float64]{2, 1.0 / 3}))
		wantEqual(t, fetch(t, next, 1).V, float64(float32(0.1)))
		for _, c := range []*mapper.Collection[valued[float32], int]{old, program[valued[float32]](t, store, codec)} {
			wantEqual(t, fetch(t, c, 1).V, 0.1)
			fails(t, errorOf(c.Get(t.Context(), 2)), mapper.ErrSchema, "field V")
		}
	}
}
