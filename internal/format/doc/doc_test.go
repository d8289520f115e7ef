package doc_test

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/tinylib/msgp/msgp"
	plain "github.com/vmihailenco/msgpack/v5"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/internal/gotype/plan"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func of[T any]() *shape.Type { return must(plan.For(reflect.TypeFor[T]())).Shape }

// A newer program has added New.
type (
	older struct {
		N    int
		Ptr  *older
		List []older
		Map  map[int]older
	}
	newer struct {
		N, New int
		Ptr    *newer
		List   []newer
		Map    map[int]newer
		Ints   []int
		Pair   [2]int
	}
)

// The tests write documents as JSON.
func parse(text string) []byte { return must(jsondoc.Parse(nil, of[newer](), []byte(text))) }

func show(document []byte) string {
	text, _ := jsondoc.Append(nil, of[newer](), document)
	return string(text)
}

func TestKeep(t *testing.T) {
	const ambiguous = ""
	for _, c := range []struct{ name, prev, next, want string }{
		{"a field", `{"N":1,"New":7}`, `{"N":2}`, `{"N":2,"New":7}`},
		{"a known field that is left out", `{"N":1}`, `{}`, `{}`},
		{"behind a pointer", `{"Ptr":{"New":7}}`, `{"Ptr":{"N":2}}`, `{"Ptr":{"N":2,"New":7}}`},
		{"a pointer set to nil", `{"Ptr":{"New":7}}`, `{"Ptr":null}`, `{"Ptr":null}`},
		{"a map, by key", `{"Map":{"1":{"New":7},"2":{"New":8}}}`, `{"Map":{"2":{"N":1},"3":{}}}`, `{"Map":{"2":{"N":1,"New":8},"3":{}}}`},
		{"a list reordered", `{"List":[{"N":1,"New":7},{"N":2,"New":8}]}`, `{"List":[{"N":2},{"N":3},{"N":1}]}`, `{"List":[{"N":2,"New":8},{"N":3},{"N":1,"New":7}]}`},
		{"an element removed", `{"List":[{"N":1,"New":7},{"N":2,"New":8}]}`, `{"List":[{"N":2}]}`, `{"List":[{"N":2,"New":8}]}`},
		{"twins", `{"List":[{"New":7},{"New":8}]}`, `{"List":[{"N":0},{"N":0}]}`, `{"List":[{"N":0,"New":7},{"N":0,"New":8}]}`},
		{"a plain element edited", `{"List":[{"N":1,"New":0}]}`, `{"List":[{"N":2}]}`, `{"List":[{"N":2}]}`},
		{"an element edited", `{"List":[{"N":1,"New":7}]}`, `{"List":[{"N":2}]}`, ambiguous},
		{"a twin removed", `{"List":[{"New":7},{"New":8}]}`, `{"List":[{}]}`, ambiguous},
	} {
		got, err := doc.KeepUndeclared(nil, of[newer](), of[older](), parse(c.next), parse(c.prev))
		if c.want == ambiguous && !errors.Is(err, errs.ErrSchema) || c.want != ambiguous && (err != nil || show(got) != c.want) {
			t.Errorf("%s: got %s, %v", c.name, show(got), err)
		}
	}
}

func TestEditRemovesFromListsAndZeroesElsewhere(t *testing.T) {
	dropOnes := func(value []byte) ([]byte, error) {
		if value[0] == 1 {
			return nil, nil
		}
		return value, nil
	}
	for _, c := range []struct{ path, before, after string }{
		{"N", `{"N":1,"New":1}`, `{"N":0,"New":1}`},
		{"N", `{}`, `{"N":0}`},
		{"Ints", `{"Ints":[1,2,1,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17]}`, `{"Ints":[2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17]}`},
		{"Pair", `{"Pair":[1,2]}`, `{"Pair":[0,2]}`},
		{"Ptr.N", `{"Ptr":null}`, `{"Ptr":null}`},
		{"List.Ptr.N", `{"List":[{"Ptr":{"N":1}},{"Ptr":{"N":2}}]}`, `{"List":[{"Ptr":{"N":0}},{"Ptr":{"N":2}}]}`},
	} {
		got, err := must(doc.Resolve(of[newer](), c.path, true)).Edit(nil, parse(c.before), dropOnes)
		if err != nil || show(got) != c.after {
			t.Errorf("%s in %s: got %s, %v", c.path, c.before, show(got), err)
		}
	}
}

func TestAPathGivesEachValue(t *testing.T) {
	document := parse(`{"List":[{"N":1,"Ints":[2,3]},{"Ints":null},{"Ints":[4]}]}`)
	for path, want := range map[string]string{"N": "\x00", "Ptr.N": "\xc0", "List.N": "\x01\x00\x00", "List.Ints": "\x02\x03\x04", "Ints": ""} {
		var got []byte
		err := must(doc.Resolve(of[newer](), path, true)).Each(document, func(value []byte) error {
			got = append(got, value[0])
			return nil
		})
		if err != nil || string(got) != want {
			t.Errorf("%s: got %x, %v", path, got, err)
		}
	}
}

func TestEqualValuesAreNormalizedAlike(t *testing.T) {
	wideInts := must(plain.Marshal(map[string]any{"Map": map[int64]any{-2: map[string]any{}, 200: map[string]any{"N": int64(-1)}}, "Other": 1}))
	want := must(doc.Normalize(nil, of[older](), parse(`{"N":0,"Ptr":null,"Map":{"200":{"N":-1},"-2":{"N":0}}}`)))
	if got := must(doc.Normalize(nil, of[older](), wideInts)); !bytes.Equal(got, want) {
		t.Errorf("got  %x\nwant %x", got, want)
	}
}

func TestAStructKeyIsItsFieldsInOrder(t *testing.T) {
	type key struct {
		Tenant string
		Inner  struct {
			N  int8
			ID [2]byte
		}
		At time.Time
	}
	k := key{Tenant: "a", At: time.Unix(5, 0).UTC()}
	k.Inner.N = -1
	encoded := must(of[key]().Encode(nil, reflect.ValueOf(k)))
	got := must(doc.AppendTuple(nil, of[key](), encoded))
	if want := tuple.AppendTime([]byte("\x02a\x00"+"\x13\xfe"+"\x01\x00\xff\x00\xff\x00"), k.At); !bytes.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
	if back, rest, err := doc.FromTuple(nil, of[key](), got); err != nil || len(rest) > 0 || !bytes.Equal(back, encoded) {
		t.Errorf("came back as %x, %v", back, err)
	}
	if null := must(doc.AppendTuple(nil, of[*key](), msgp.AppendNil(nil))); !slices.Equal(null, make([]byte, 4)) {
		t.Errorf("nil is %x", null)
	}
}

func FuzzDocument(f *testing.F) {
	seed := parse(`{"N":1,"New":2,"Ptr":{"Ints":[1]},"List":[{"New":7},{"Pair":[1,2]}],"Map":{"1":{"New":7}}}`)
	f.Add(seed)
	path := must(doc.Resolve(of[newer](), "List.Pair", true))
	f.Fuzz(func(t *testing.T, b []byte) {
		_, _ = doc.KeepUndeclared(nil, of[newer](), of[older](), seed, b)
		_, _ = path.Edit(nil, b, func([]byte) ([]byte, error) { return nil, nil })
		_, _ = jsondoc.Append(nil, of[newer](), b)
		if once, err := doc.Normalize(nil, of[newer](), b); err == nil {
			if twice, err := doc.Normalize(nil, of[newer](), once); err != nil || !bytes.Equal(once, twice) {
				t.Fatalf("%x was normalized to %x, %v", once, twice, err)
			}
		}
	})
}
