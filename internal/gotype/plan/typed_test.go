package plan_test

import (
	"math"
	"reflect"
	"testing"
	"time"

	"github.com/kvmap/kvmap/codec/json"
	"github.com/kvmap/kvmap/codec/msgpack"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
)

// typedValues has each type that an interface stores with its name, at its extremes.
var typedValues = []any{
	int8(math.MinInt8), int16(math.MinInt16), int32(math.MinInt32), int64(math.MinInt64),
	uint(math.MaxUint), uint8(math.MaxUint8), uint16(math.MaxUint16), uint32(math.MaxUint32), uint64(math.MaxUint64), uintptr(1),
	float32(0.1), float32(math.Inf(1)), []float64{math.Inf(-1), 1},
	time.Time{}, time.Unix(1, 2).In(time.FixedZone("", 3600)), time.Unix(1<<40, 0).In(time.FixedZone("", 5)),
	[]byte{1}, []byte{}, []byte(nil), [][]byte{nil, {1}}, []any(nil), map[string]any(nil), []any{[]byte("int8"), 1},
	[]string{"\xff"}, []int{1}, []bool{}, map[string]int{"a": 1}, map[string][]map[string]any{"a": {{"b": int64(1)}, nil}},
	map[string]uint64{"$typed": 1e19, "uint16": 1}, map[string]any{"$typed": uint64(1e19), "uint16": 1},
}

func TestAnInterfaceKeepsTheTypeOfItsValue(t *testing.T) {
	for _, c := range codecs {
		for _, v := range typedValues {
			roundTrip(t, c, &field[any]{v})
		}
		roundTrip(t, c, &field[any]{typedValues})
	}
}

func TestPlainJSONThatResemblesATypedValueStaysPlain(t *testing.T) {
	for text, want := range map[string]any{
		`{"$typed":1,"uint16":1}`:                      map[string]any{"$typed": 1, "uint16": 1},
		`{"$typed":10000000000000000000.0,"uint16":1}`: map[string]any{"$typed": 1e19, "uint16": 1},
		`{"$typed":"10000000000000000000","uint16":1}`: map[string]any{"$typed": "10000000000000000000", "uint16": 1},
		`{"$bytes":"AQ=="}`:                            map[string]any{"$bytes": "AQ=="},
		`["int8",1]`:                                   []any{"int8", 1},
	} {
		if got := roundTrip(t, json.Codec{}, &want); string(got) != text {
			t.Errorf("wrote %s, want %s", got, text)
		}
	}
}

func TestBadTypedValuesAreRefused(t *testing.T) {
	for members, kind := range map[string]error{
		`"int8":300`: errs.ErrSchema, `"int8":null`: errs.ErrSchema, `"[]int":{}`: errs.ErrSchema, `"chan int":1`: errs.ErrSchema,
		`"any":1`: errs.ErrSchema, `"[]uint8":[]`: errs.ErrSchema, `"[][][][][][][][][]int":[]`: errs.ErrSchema,
		`"int8":1,"int16":1`: errs.ErrCorrupt, `"int8":1]`: errs.ErrCorrupt, ``: errs.ErrCorrupt,
	} {
		err := json.Codec{}.Unmarshal([]byte(`{"F":{"$typed":10000000000000000000,`+members+`}}`), new(field[any]))
		wantError(t, members, err, kind, "F")
	}
}

func TestTypedValuesHaveLimits(t *testing.T) {
	// Each turn adds four levels: the typed value, its slice, the map and the inner slice.
	var deepest any
	for range doc.MaxDepth / 4 {
		deepest = []map[string]any{{"": []any{deepest}}}
	}
	loop := []map[string]any{{}}
	loop[0]["a"] = loop
	goType := reflect.TypeFor[int]()
	for range doc.MaxTypeDepth {
		goType = reflect.SliceOf(goType)
	}
	for _, c := range codecs {
		roundTrip(t, c, &deepest)
		roundTrip(t, c, &field[any]{reflect.Zero(goType).Interface()})
		for _, v := range []any{deepest, loop, reflect.Zero(reflect.SliceOf(goType)).Interface()} {
			_, err := c.Marshal(field[any]{v})
			wantError(t, c.Name(), err, errs.ErrTooLarge, "F")
		}
	}
	_, err := msgpack.Codec{}.Marshal(field[any]{make([]byte, doc.MaxSize)})
	wantError(t, "bytes", err, doc.ErrTooBig, "")
}
