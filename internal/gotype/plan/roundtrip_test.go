package plan_test

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tinylib/msgp/msgp"
	plain "github.com/vmihailenco/msgpack/v5"
	"pgregory.net/rapid"

	"github.com/kvmap/kvmap/codec"
	"github.com/kvmap/kvmap/codec/json"
	"github.com/kvmap/kvmap/codec/msgpack"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/lazy"
)

var codecs = []codec.Codec{msgpack.Codec{}, json.Codec{}}

type fataler interface{ Fatalf(string, ...any) }

// roundTrip checks that what v points to comes back, and returns its payload.
func roundTrip(t fataler, c codec.Codec, v any) []byte {
	payload, err := c.Marshal(v)
	if err != nil {
		t.Fatalf("%s: %v", c.Name(), err)
	}
	got := reflect.New(reflect.TypeOf(v).Elem()).Interface()
	input := bytes.Clone(payload)
	if err := c.Unmarshal(input, got); err != nil {
		t.Fatalf("%s: reading %q: %v", c.Name(), payload, err)
	}
	clear(input)
	if !reflect.DeepEqual(v, got) && !cmp.Equal(v, got, exactly) {
		t.Fatalf("%s: %q came back changed:\n%s", c.Name(), payload, cmp.Diff(v, got, exactly))
	}
	if again, err := c.Marshal(got); err != nil || !bytes.Equal(again, payload) {
		t.Fatalf("%s: wrote %q, and then %q, %v", c.Name(), payload, again, err)
	}
	return payload
}

func TestRandomValuesOfRandomTypesComeBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		goType := randomType(t, 0)
		for range 5 {
			v := filler{T: t}.fresh(goType).Addr().Interface()
			if payload := roundTrip(t, json.Codec{}, v); !stdjson.Valid(payload) {
				t.Fatalf("not JSON: %q", payload)
			}
			payload := bytes.NewReader(roundTrip(t, msgpack.Codec{}, v))
			if err := plain.NewDecoder(payload).Skip(); err != nil || payload.Len() > 0 {
				t.Fatalf("not msgpack: %v", err)
			}
		}
	})
}

// common has what the plain libraries can hold too.
type common struct {
	Int    int64
	Uint   uint64
	Small  int8
	Float  float64
	Single float32
	Text   string
	Bytes  []byte
	Flag   *bool
	At     time.Time
	Lists  [][]int
	ByInt  map[int]string
	Tree   tree
	Stamps
}

func TestThePlainLibrariesAgree(t *testing.T) {
	sameInstant := cmp.Comparer(time.Time.Equal)
	rapid.Check(t, func(t *rapid.T) {
		v := filler{T: t, inAny: true}.fresh(reflect.TypeFor[common]()).Interface().(common)
		v.At = time.Unix(v.At.Unix()%3e10, int64(v.At.Nanosecond())).UTC()
		v.Created = v.At
		if math.IsInf(float64(v.Single), 0) {
			v.Single = 0
		}
		for name, way := range map[string]struct {
			marshal   func(any) ([]byte, error)
			unmarshal func([]byte, any) error
		}{
			"to plain msgpack": {msgpack.Codec{}.Marshal, plain.Unmarshal}, "from plain msgpack": {plain.Marshal, msgpack.Codec{}.Unmarshal},
			"to plain JSON": {json.Codec{}.Marshal, stdjson.Unmarshal}, "from plain JSON": {stdjson.Marshal, json.Codec{}.Unmarshal},
		} {
			var got common
			payload, err := way.marshal(&v)
			err = errors.Join(err, way.unmarshal(payload, &got))
			if err != nil || !cmp.Equal(v, got, sameInstant) {
				t.Fatalf("%s: %v\n%s", name, err, cmp.Diff(v, got, sameInstant))
			}
		}
	})
}

// Plain msgpack reads such a time only with DecodeTime, and not as a struct's field.
func TestThePlainLibrariesReadATimeWithAnOffset(t *testing.T) {
	want := time.Unix(1, 2).In(time.FixedZone("", 19800))
	got, err := plain.NewDecoder(bytes.NewReader(roundTrip(t, msgpack.Codec{}, &want))).DecodeTime()
	if err != nil || !sameTime(got, want) {
		t.Errorf("msgpack: got %v, %v", got, err)
	}
	if err := stdjson.Unmarshal(roundTrip(t, json.Codec{}, &want), &got); err != nil || !sameTime(got, want) {
		t.Errorf("JSON: got %v, %v", got, err)
	}
}

type field[T any] struct{ F T }

type (
	selfList   []selfList
	onlyHidden struct{ n int } //nolint:unused // the field is the point
	onlyOut    struct{ n int } //nolint:unused // the field is the point
	failing    struct{ n int }
)

func (onlyOut) MarshalText() ([]byte, error) { return nil, nil }
func (failing) MarshalText() ([]byte, error) { return nil, errors.New("no") }
func (*failing) UnmarshalText([]byte) error  { return nil }

func wantError(t *testing.T, what string, err, kind error, field string) {
	t.Helper()
	var located *errs.Error
	if !errors.Is(err, kind) || field != "" && (!errors.As(err, &located) || !strings.HasPrefix(located.Field, field)) {
		t.Errorf("%s: got %v, want %v in field %s", what, err, kind, field)
	}
}

func TestWhatWouldChangeIsRefusedByName(t *testing.T) {
	type shadowed struct {
		base
		ID int
	}
	type taggedHidden struct {
		Shown int
		id    int `kv:"key"` //nolint:unused // the field is the point
	}
	for _, v := range []any{
		field[chan int]{}, field[func()]{}, field[complex128]{}, field[uintptr]{}, field[error]{}, field[[0]int]{},
		field[map[float64]int]{}, field[map[time.Time]int]{}, field[map[any]int]{}, field[selfList]{}, field[[]*onlyHidden]{},
		field[onlyOut]{}, field[lazy.One[tree]]{}, field[shadowed]{}, field[taggedHidden]{},
		field[failing]{failing{1}}, field[**int]{new((*int)(nil))}, field[*[]int]{new([]int)}, field[*any]{new(any)},
		field[any]{time.Second}, field[any]{[]any{new(1)}}, field[any]{map[int]int{}}, field[any]{[1]int{}}, field[any]{tree{}},
	} {
		for _, c := range codecs {
			_, err := c.Marshal(v)
			wantError(t, reflect.TypeOf(v).String(), err, errs.ErrInvalid, "F")
		}
	}
	for _, v := range []any{field[any]{math.NaN()}, field[any]{"\xff"}, field[map[string]int]{map[string]int{"\xff": 1}}} {
		_, err := json.Codec{}.Marshal(v)
		wantError(t, "JSON", err, errs.ErrInvalid, "F")
	}
}

func TestStoredValuesThatDoNotFitNameTheField(t *testing.T) {
	for _, c := range codecs {
		for _, pair := range [][2]any{
			{field[string]{"1"}, new(field[int])}, {field[int]{300}, new(field[int8])}, {field[int]{-1}, new(field[uint])},
			{field[uint64]{1 << 63}, new(field[int64])}, {field[float64]{0.5}, new(field[int])}, {field[float64]{1e300}, new(field[float32])},
			{field[[]int]{[]int{1}}, new(field[[2]int])}, {field[[]byte]{[]byte{1}}, new(field[[16]byte])},
			{field[*int]{}, new(field[int])}, {field[int]{}, new(field[tree])}, {field[string]{"noon"}, new(field[time.Time])},
		} {
			err := c.Unmarshal(roundTrip(t, c, pointerTo(pair[0])), pair[1])
			wantError(t, c.Name()+" "+reflect.TypeOf(pair[1]).String(), err, errs.ErrSchema, "F")
		}
	}
}

func pointerTo(v any) any {
	p := reflect.New(reflect.TypeOf(v))
	p.Elem().Set(reflect.ValueOf(v))
	return p.Interface()
}

func TestDepthIsLimitedAlikeEverywhere(t *testing.T) {
	var deepest *tree
	for range doc.MaxDepth {
		deepest = &tree{Left: deepest}
	}
	loop := new(tree)
	list := make([]any, 1)
	loop.Named = map[string]*tree{"a": loop, "b": loop}
	list[0] = list
	for _, c := range codecs {
		roundTrip(t, c, deepest)
		for field, v := range map[string]any{"Left.Left": &tree{Left: deepest}, "Named.Named": loop, "F": field[any]{list}} {
			_, err := c.Marshal(v)
			wantError(t, c.Name(), err, doc.ErrTooDeep, field)
		}
	}
	wantError(t, "deep msgpack", msgpack.Codec{}.Unmarshal(bytes.Repeat([]byte{0x91}, 1<<20), new(any)), doc.ErrTooDeep, "")
	wantError(t, "deep JSON", json.Codec{}.Unmarshal(bytes.Repeat([]byte("["), 1<<20), new(any)), doc.ErrTooDeep, "")
}

func TestSizeIsLimited(t *testing.T) {
	shared := any(strings.Repeat("x", 1<<20))
	for range 100 {
		shared = []any{shared, shared}
	}
	for _, v := range []any{shared, make([]byte, doc.MaxSize), make([]struct{}, math.MaxInt32)} {
		_, err := msgpack.Codec{}.Marshal(v)
		wantError(t, reflect.TypeOf(v).String(), err, doc.ErrTooBig, "")
	}
	err := msgpack.Codec{}.Unmarshal(msgp.AppendArrayHeader(nil, math.MaxUint32), new([]tree))
	wantError(t, "a length with nothing behind it", err, errs.ErrCorrupt, "")
}

func TestDecodedValuesDoNotOverlap(t *testing.T) {
	type small struct {
		A, B []byte
		C, D []int32
		E, F []string
		G    string
	}
	want := small{[]byte{1}, []byte{2}, []int32{3}, []int32{4}, []string{"e"}, []string{"f"}, "g"}
	got := small{}
	if err := (msgpack.Codec{}).Unmarshal(roundTrip(t, msgpack.Codec{}, &want), &got); err != nil {
		t.Fatal(err)
	}
	_ = append(got.A, 9, 9)
	_ = append(got.B, 9)
	_ = append(got.D, 9, 9)
	_ = append(got.E, "9")
	if !reflect.DeepEqual(got, want) {
		t.Errorf("appending changed it to %v", got)
	}
}

// wide is what the parsers are fuzzed on.
type wide struct {
	Common common
	Held   any
	Keys   map[bool]map[[16]byte][2]uint16
	Own    map[asText]*asBinary
	Raw    stdjson.RawMessage
	Outer  embedder
}

func fuzzCodec(f *testing.F, c codec.Codec) {
	odd := time.Unix(1, 1).In(time.FixedZone("", 1))
	f.Add(roundTrip(f, c, &wide{}))
	f.Add(roundTrip(f, c, &wide{Held: typedValues}))
	f.Add(roundTrip(f, c, &struct{ Keys map[bool]map[int]int }{map[bool]map[int]int{true: nil}}))
	f.Add(roundTrip(f, c, &wide{
		Common: common{Text: "\xff", Float: math.NaN(), At: odd, ByInt: map[int]string{-1: ""}, Tree: tree{Children: []tree{{}}}},
		Held:   map[string]any{"a": []any{1, 2.0, "", nil}}, Keys: map[bool]map[[16]byte][2]uint16{true: {{1}: {2}}},
		Own: map[asText]*asBinary{{"a"}: {"b"}}, Raw: []byte("[1]"), Outer: embedder{extra: &extra{}},
	}))
	f.Fuzz(func(t *testing.T, payload []byte) {
		var v wide
		err := c.Unmarshal(payload, &v)
		if err == nil {
			roundTrip(t, c, &v)
		} else if !errors.Is(err, errs.ErrCorrupt) && !errors.Is(err, errs.ErrSchema) && !errors.Is(err, errs.ErrTooLarge) {
			t.Fatal(err)
		}
	})
}

func FuzzMsgpack(f *testing.F) { fuzzCodec(f, msgpack.Codec{}) }

func FuzzJSON(f *testing.F) { fuzzCodec(f, json.Codec{}) }
