package plan_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/big"
	"net"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func init() { _ = flag.Set("rapid.seed", "1") } // the command line overrides it

// Types that keep their state hidden, and marshal it each in one way.
type (
	asBinary struct{ s string }
	asText   struct{ s string }
	asJSON   struct{ s string }
)

func (v asBinary) MarshalBinary() ([]byte, error)  { return []byte(v.s), nil }
func (v *asBinary) UnmarshalBinary(b []byte) error { v.s = string(b); return nil }
func (v *asText) MarshalText() ([]byte, error)     { return []byte(v.s), nil }
func (v *asText) UnmarshalText(b []byte) error     { v.s = string(b); return nil }
func (v asJSON) MarshalJSON() ([]byte, error)      { return []byte(v.s), nil }
func (v *asJSON) UnmarshalJSON(b []byte) error     { v.s = string(b); return nil }

// level is stored as its kind, and not by its lossy methods.
type level int8

func (level) MarshalText() ([]byte, error) { return []byte("?"), nil }
func (*level) UnmarshalText([]byte) error  { return errors.New("not to be called") }

type (
	date time.Time
	tree struct {
		Left     *tree
		Children []tree
		Named    map[string]*tree
	}
	base     struct{ ID, Name string }
	Stamps   struct{ Created time.Time }
	extra    struct{ Note string }
	embedder struct {
		base `json:"-"`
		*Stamps
		*extra
		time.Time
		asText
		Name int `kv:"name=OuterName"`
	}
)

var (
	keyTypes = []reflect.Type{
		reflect.TypeFor[string](), reflect.TypeFor[bool](), reflect.TypeFor[int](), reflect.TypeFor[level](), reflect.TypeFor[uint64](),
		reflect.TypeFor[[16]byte](), reflect.TypeFor[[2]byte](), reflect.TypeFor[asText](), reflect.TypeFor[asBinary](), reflect.TypeFor[netip.Addr](),
	}
	leafTypes = append([]reflect.Type{
		reflect.TypeFor[int16](), reflect.TypeFor[int32](), reflect.TypeFor[int64](), reflect.TypeFor[uint8](), reflect.TypeFor[uint16](),
		reflect.TypeFor[uint32](), reflect.TypeFor[uint](), reflect.TypeFor[float32](), reflect.TypeFor[float64](), reflect.TypeFor[[]byte](),
		reflect.TypeFor[time.Time](), reflect.TypeFor[date](), reflect.TypeFor[time.Duration](), reflect.TypeFor[any](),
		reflect.TypeFor[asJSON](), reflect.TypeFor[json.RawMessage](), reflect.TypeFor[*big.Int](), reflect.TypeFor[net.IP](),
		reflect.TypeFor[tree](), reflect.TypeFor[embedder](), reflect.TypeFor[struct{}](),
	}, keyTypes...)
)

func randomType(t *rapid.T, depth int) reflect.Type {
	form := rapid.IntRange(0, 7).Draw(t, "form")
	switch {
	case depth == 0 || form == 3 && depth < 3:
		fields := make([]reflect.StructField, rapid.IntRange(1, 20>>depth).Draw(t, "fields"))
		for i := range fields {
			fields[i] = reflect.StructField{Name: fmt.Sprint("F", i), Type: randomType(t, depth+1), Tag: `json:"-" msgpack:"-"`}
		}
		return reflect.StructOf(fields)
	case form < 4 || depth > 3:
		return leafTypes[rapid.Uint32().Draw(t, "leaf")%uint32(len(leafTypes))]
	case form == 4:
		return reflect.PointerTo(randomType(t, depth+1))
	case form == 5:
		return reflect.SliceOf(randomType(t, depth+1))
	case form == 6:
		return reflect.ArrayOf(2, randomType(t, depth+1))
	}
	return reflect.MapOf(rapid.SampledFrom(keyTypes).Draw(t, "key"), randomType(t, depth+1))
}

var (
	someText = rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
		"", "\x00", "a\xffb", "\xed\xa0\x80", "<\u2028\"\\>", "null", " 1", "1e400", `{"a": [1,2]}`, `{"a":1,"a":2}`, "[\n]",
		`{"$bytes":"AA=="}`, "NaN", strings.Repeat("long", 200),
	}))
	someFloats = rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1), 1, 1e21}))
	someTimes  = rapid.Custom(func(t *rapid.T) time.Time {
		seconds := rapid.OneOf(rapid.Int64Range(-1<<40, 1<<40), rapid.SampledFrom([]int64{-62167219200, -62135596800, 1 << 32, 1 << 34, 253402300799}))
		offsets := rapid.OneOf(rapid.SampledFrom([]int{0, 19800, -3600, -60, 86340, 86400}), rapid.IntRange(-100_000, 100_000))
		return time.Unix(seconds.Draw(t, "seconds"), rapid.Int64Range(0, 1e9-1).Draw(t, "nanos")).In(time.FixedZone("", offsets.Draw(t, "offset")))
	})
	someBytes = rapid.SliceOfN(rapid.Byte(), 4, 4)
	heldTypes = rapid.SampledFrom([]any{
		false, 0, 0.0, "", []any{}, map[string]any{},
		int8(0), int64(0), uint(0), uint64(0), float32(0), time.Time{}, []byte{}, []string{}, []map[string]any{}, map[string][]time.Time{},
	})
)

// filler makes random values that both codecs must accept.
type filler struct {
	*rapid.T
	depth int
	// inKey and inAny mark the places where JSON has only valid text, and in the
	// second, only finite numbers.
	inKey, inAny bool
}

func (f filler) text() string {
	text := someText.Draw(f.T, "text")
	if f.inKey || f.inAny {
		return strings.ToValidUTF8(text, "?")
	}
	return text
}

func (f filler) special(p any) bool {
	switch p := p.(type) {
	case *time.Time:
		*p = someTimes.Draw(f.T, "time")
	case *date:
		*p = date(someTimes.Draw(f.T, "date"))
	case *asBinary:
		p.s = f.text()
	case *asText:
		p.s = f.text()
	case *asJSON:
		p.s = f.text()
	case *json.RawMessage:
		*p = json.RawMessage(f.text())
	case *big.Int:
		p.Lsh(big.NewInt(rapid.Int64().Draw(f.T, "big")), 70)
	case *netip.Addr:
		*p, _ = netip.AddrFromSlice(someBytes.Draw(f.T, "address"))
	case *net.IP:
		*p = net.IP(someBytes.Draw(f.T, "address")).To16()
	case *embedder:
		p.base = base{f.text(), f.text()}
		p.asText = asText{f.text()}
		p.Name = 1
		f.fill(reflect.ValueOf(&p.Stamps).Elem())
		f.fill(reflect.ValueOf(&p.extra).Elem())
		f.special(&p.Time)
	default:
		return false
	}
	return true
}

func (f filler) fill(v reflect.Value) {
	f.depth++
	if f.depth > 9 || rapid.IntRange(0, 5).Draw(f.T, "zero") == 3 || f.special(v.Addr().Interface()) {
		return
	}
	switch {
	case v.CanInt():
		v.SetInt(rapid.Int64().Draw(f.T, "int"))
	case v.CanUint():
		v.SetUint(rapid.Uint64().Draw(f.T, "uint"))
	case v.CanFloat():
		if x := someFloats.Draw(f.T, "float"); !f.inAny || x-x == 0 {
			v.SetFloat(x)
		}
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.Kind() == reflect.String:
		v.SetString(f.text())
	default:
		f.fillComposite(v)
	}
}

func (f filler) fresh(t reflect.Type) reflect.Value {
	v := reflect.New(t).Elem()
	f.fill(v)
	return v
}

func isNil(v reflect.Value) bool {
	kinds := []reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface}
	return slices.Contains(kinds, v.Kind()) && v.IsNil()
}

func (f filler) fillComposite(v reflect.Value) {
	count := rapid.IntRange(0, 3)
	switch v.Kind() {
	case reflect.Interface:
		f.inAny = true
		if held := f.fresh(reflect.TypeOf(heldTypes.Draw(f.T, "held"))); !isNil(held) {
			v.Set(held)
		}
	case reflect.Pointer:
		if target := f.fresh(v.Type().Elem()); !isNil(target) {
			v.Set(target.Addr())
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			f.fill(field)
		}
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		keys := f
		keys.inKey = true
		for range count.Draw(f.T, "entries") {
			v.SetMapIndex(keys.fresh(v.Type().Key()), f.fresh(v.Type().Elem()))
		}
	case reflect.Slice:
		n := count.Draw(f.T, "elements")
		v.Set(reflect.MakeSlice(v.Type(), n, n))
		fallthrough
	default:
		for i := range v.Len() {
			f.fill(v.Index(i))
		}
	}
}

func sameTime(a, b time.Time) bool {
	_, offset := a.Zone()
	_, other := b.Zone()
	return a.Equal(b) && offset == other
}

func sameFloat(a, b float64) bool {
	return math.Float64bits(a) == math.Float64bits(b) || math.IsNaN(a) && math.IsNaN(b)
}

// exactly tells apart what a round trip must: nil from empty, the two zeros, and
// the offsets of one instant.
var exactly = cmp.Options{
	cmp.Exporter(func(reflect.Type) bool { return true }),
	cmp.Comparer(sameTime),
	cmp.Comparer(func(a, b date) bool { return sameTime(time.Time(a), time.Time(b)) }),
	cmp.Comparer(sameFloat),
	cmp.Comparer(func(a, b float32) bool { return sameFloat(float64(a), float64(b)) }),
	cmp.Comparer(func(a, b big.Int) bool { return a.Cmp(&b) == 0 }),
	cmp.Comparer(func(a, b net.IP) bool { return bytes.Equal(a, b) }), //nolint:staticcheck // its Equal is too lenient
}
