package mappersuite_test

import (
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

var builtInCodecs = []string{"msgpack", "json"}

// inCodec registers a type without an entity tag as an entity named for a codec.
func inCodec[T any](t testing.TB, db *mapper.DB, codec string) *mapper.Collection[T, int] {
	t.Helper()
	return register[T, int](t, db, mapper.Tag("_", "entity="+codec+",codec="+codec))
}

type valued[V any] struct {
	ID int `kv:"key"`
	V  V
}

// shout supplies its own JSON, which it refuses to do for "fail".
type shout struct{ word string }

var errHoarse = errors.New("hoarse")

func (s shout) MarshalJSON() ([]byte, error) {
	if s.word == "fail" {
		return nil, errHoarse
	}
	return json.Marshal(s.word)
}

func (s *shout) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &s.word) }

type Extra struct{ Note string }

type everything struct {
	ID       int `kv:"key"`
	Small    int8
	Signed   int64
	Unsigned uint64
	Single   float32
	Double   float64
	Text     string
	Bytes    []byte
	Array    [3]byte
	Flag     *bool
	List     []string
	Grid     [][]int
	Map      map[string]int
	ByNumber map[int64][]byte
	Nested   *struct{ Lines []struct{ N *int } }
	Any      any
	Wait     time.Duration
	Address  netip.Addr
	Big      *big.Int
	Shout    shout
	Password string `json:"-" msgpack:"-"`
	*Extra
}

func TestValuesComeBackEqual(t *testing.T) {
	values := []*everything{
		{ID: 1},
		{ID: 2, Bytes: []byte{}, Flag: new(false), List: []string{}, Grid: [][]int{nil, {}}, Map: map[string]int{}, Any: []any{}, Extra: &Extra{}},
		{
			ID: 3, Small: math.MinInt8, Signed: math.MinInt64, Unsigned: math.MaxUint64, Single: 0.1, Double: math.Inf(-1),
			Text: "\xff\x00<é>", Bytes: []byte{0, 255}, Array: [3]byte{1, 2, 3}, List: []string{"", "\xc3"},
			Map: map[string]int{"é": 1, "": 0}, ByNumber: map[int64][]byte{math.MaxInt64: nil, -1: {}},
			Nested: &struct{ Lines []struct{ N *int } }{[]struct{ N *int }{{}, {new(0)}}},
			Any:    map[string]any{"int": 1, "float": 1.0, "nil": nil, "int64": int64(1), "list": []string{"a"}}, Wait: time.Hour, Address: netip.MustParseAddr("2001:db8::1"),
			Big: new(big.Int).Lsh(big.NewInt(1), 100), Shout: shout{"hey"}, Password: "hash", Extra: &Extra{"note"},
		},
	}
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		for _, codec := range builtInCodecs {
			c := inCodec[everything](t, db, codec)
			ok(t, c.Put(t.Context(), values...))
			wantEqual(t, fetchAll(t, c), values)
			ok(t, c.Put(t.Context(), &everything{ID: 3}))
			wantEqual(t, fetch(t, c, 3), &everything{ID: 3})
		}
	})
}

func TestRandomValuesComeBackEqual(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	text := func() string {
		return string([]byte{byte(r.Uint32()), byte(r.Uint32()), '"', byte(r.Uint32())}[:r.IntN(5)])
	}
	values := make([]*everything, 500)
	for i := range values {
		values[i] = &everything{
			ID: i + 1, Small: int8(r.Int()), Signed: int64(r.Uint64()) >> r.IntN(64), Unsigned: r.Uint64() >> r.IntN(64),
			Single: float32(r.NormFloat64()), Double: math.Ldexp(r.NormFloat64(), r.IntN(2000)-1000), Text: text(), Bytes: []byte(text()),
			List: []string{text(), text()}[:r.IntN(3)], Map: map[string]int{strings.ToValidUTF8(text(), "?"): r.Int()}, Any: r.Int(),
		}
	}
	db, _ := mockedDB(t)
	for _, codec := range builtInCodecs {
		c := inCodec[everything](t, db, codec)
		ok(t, c.Put(t.Context(), values...))
		wantEqual(t, fetchAll(t, c), values)
	}
}

func TestTimesAndFloatsKeepWhatEqualityOverlooks(t *testing.T) {
	type sample struct {
		Times  []time.Time
		Floats []float64
	}
	india := time.FixedZone("IST", 5*3600+1800)
	put := sample{
		[]time.Time{{}, time.Unix(1e9, 1).UTC(), time.Unix(1e9, 999_999_999).In(india), time.Date(-5, 1, 1, 0, 0, 0, 0, time.FixedZone("", -3601)), time.Now()},
		[]float64{math.NaN(), math.Copysign(0, -1)},
	}
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		for _, codec := range builtInCodecs {
			c := inCodec[valued[sample]](t, db, codec)
			ok(t, c.Put(t.Context(), &valued[sample]{1, put}))
			got := fetch(t, c, 1).V
			const layout = "2006-01-02 15:04:05.000000000 -07:00:00"
			for i, at := range put.Times {
				wantEqual(t, got.Times[i].Format(layout), at.Format(layout))
			}
			wantEqual(t, []bool{math.IsNaN(got.Floats[0]), math.Signbit(got.Floats[1])}, []bool{true, true})
		}
	})
}

func TestValuesThatWouldChangeAreRefusedByField(t *testing.T) {
	type ring struct{ Next *ring }
	type risky struct {
		Any   any
		Ptr   *[]int
		Shout shout
		Ring  *ring
		Text  string
	}
	loop := &ring{}
	deep := &ring{}
	loop.Next = loop
	for range 1000 {
		deep = &ring{deep}
	}
	db, _ := mockedDB(t)
	for _, codec := range builtInCodecs {
		c := inCodec[valued[risky]](t, db, codec)
		put := func(v risky) error { return c.Put(t.Context(), &valued[risky]{ID: 2}, &valued[risky]{1, v}) }
		wantPlace(t, put(risky{Any: time.Second}), codec, 1, "V.Any")
		fails(t, put(risky{Any: new(int64)}), mapper.ErrInvalid, "V.Any", "*int64")
		fails(t, put(risky{Ptr: new([]int)}), mapper.ErrInvalid, "V.Ptr")
		fails(t, put(risky{Shout: shout{"fail"}}), errHoarse, "V.Shout")
		fails(t, put(risky{Ring: loop}), mapper.ErrTooLarge, "V.Ring.Next", "cycle")
		fails(t, put(risky{Ring: deep}), mapper.ErrTooLarge, "V.Ring.Next", "1000")
		fails(t, put(risky{Text: strings.Repeat("x", 64<<20+1)}), mapper.ErrTooLarge, "V.Text", "64 MiB")
		wantCount(t, c, 0)
	}
	maps := register[valued[map[string]int], int](t, db, mapper.Tag("_", "entity=maps,codec=json"))
	fails(t, maps.Put(t.Context(), &valued[map[string]int]{1, map[string]int{"\xff": 1}}), mapper.ErrInvalid, "field V", "UTF-8")
}

func TestAReadSharesNoMemory(t *testing.T) {
	eachStore(t, func(t *testing.T, store stores.Store) {
		for i, db := range []*mapper.DB{newDB(t, store), newDB(t, store, mapper.Cache(1<<20, time.Hour))} {
			c := register[holder[[]byte], int](t, db)
			put := &holder[[]byte]{ID: 1, V: []byte("abc")}
			ok(t, c.Put(t.Context(), put))
			clear(put.V)
			twins, err := c.GetMany(t.Context(), []int{1, 1})
			ok(t, err)
			ok(t, c.Put(t.Context(), &holder[[]byte]{ID: 2 + i, V: make([]byte, 900<<10)})) // a file grows
			wantEqual(t, string(twins[0].V), "abc")
			clear(twins[0].V)
			clear(append(twins[0].V, "over the neighbour"...))
			clear(fetch(t, c, 1).V)
			wantEqual(t, []string{string(twins[1].V), string(fetch(t, c, 1).V)}, []string{"abc", "abc"})
		}
	})
}

func TestPlainDecodersReadPayloadsByTheirStoredNames(t *testing.T) {
	type note struct {
		ID     int    `kv:"key"`
		Text   string `kv:"name=body" json:"other" msgpack:"other"`
		Draft  string `kv:"-"`
		hidden string
	}
	db, store := mockedDB(t)
	for codec, unmarshal := range map[string]func([]byte, any) error{"msgpack": msgpack.Unmarshal, "json": json.Unmarshal} {
		notes := inCodec[note](t, db, codec)
		ok(t, notes.Put(t.Context(), &note{7, "hello", "draft", "hidden"}))
		wantEqual(t, fetch(t, notes, 7), &note{ID: 7, Text: "hello"})

		e := storedEntries(t, store, codec)[0]
		rec, err := record.NewSealer(codec).Open(e.Key, e.Value)
		ok(t, err)
		var fields map[string]any
		ok(t, unmarshal(rec.Payload, &fields))
		text, err := json.Marshal(fields)
		ok(t, err)
		wantEqual(t, string(text), `{"ID":7,"body":"hello"}`)
	}
}
