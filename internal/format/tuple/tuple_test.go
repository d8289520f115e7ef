package tuple_test

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"flag"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/tuple"
)

func init() { _ = flag.Set("rapid.seed", "1") } // the command line overrides it

func encode(dst []byte, e tuple.Element) []byte {
	switch e.Kind {
	case tuple.Bytes:
		return tuple.AppendBytes(dst, e.Bytes)
	case tuple.String:
		return tuple.AppendString(dst, e.Bytes)
	case tuple.Int:
		return tuple.AppendInt(dst, e.Int)
	case tuple.Uint:
		return tuple.AppendUint(dst, e.Uint)
	case tuple.Float:
		return tuple.AppendFloat(dst, e.Float)
	case tuple.Bool:
		return tuple.AppendBool(dst, e.Bool)
	case tuple.Time:
		return tuple.AppendTime(dst, e.Time)
	}
	return tuple.AppendNil(dst)
}

// compare orders elements as Go orders their values.
func compare(a, b tuple.Element) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), bytes.Compare(a.Bytes, b.Bytes), cmp.Compare(a.Int, b.Int), cmp.Compare(a.Uint, b.Uint),
		cmp.Compare(a.Float, b.Float), cmp.Compare(strconv.FormatBool(a.Bool), strconv.FormatBool(b.Bool)), a.Time.Compare(b.Time))
}

func integer(v int64) tuple.Element {
	if v < 0 {
		return tuple.Element{Kind: tuple.Int, Int: v}
	}
	return tuple.Element{Kind: tuple.Uint, Uint: uint64(v)}
}

func parse(kind, text string) (e tuple.Element, err error) {
	switch kind {
	case "bytes", "string":
		text, err = strconv.Unquote(text)
		e = tuple.Element{Kind: map[string]tuple.Kind{"bytes": tuple.Bytes, "string": tuple.String}[kind], Bytes: []byte(text)}
	case "int":
		e.Int, err = strconv.ParseInt(text, 10, 64)
		e = integer(e.Int)
	case "uint":
		e.Kind = tuple.Uint
		e.Uint, err = strconv.ParseUint(text, 10, 64)
	case "float":
		e.Kind = tuple.Float
		e.Float, err = strconv.ParseFloat(text, 64)
	case "bool":
		e = tuple.Element{Kind: tuple.Bool, Bool: text == "true"}
	case "time":
		e.Kind = tuple.Time
		err = e.Time.UnmarshalText([]byte(text))
	}
	return e, err
}

func TestVectors(t *testing.T) {
	vectors, err := os.ReadFile("testdata/vectors.txt")
	if err != nil {
		t.Fatal(err)
	}
	var previous []byte
	for _, line := range strings.Split(strings.TrimSpace(string(vectors)), "\n")[1:] {
		columns := strings.Fields(line)
		e, err := parse(columns[0], columns[1])
		got := encode(nil, e)
		if err != nil || hex.EncodeToString(got) != columns[2] || bytes.Compare(previous, got) >= 0 {
			t.Errorf("%s: got %x, %v, after %x", line, got, err, previous)
		}
		if back, rest, err := tuple.Next(got); err != nil || len(rest) > 0 || compare(back, e) != 0 {
			t.Errorf("%s: read as %+v, %v", line, back, err)
		}
		previous = got
	}
}

// Text is drawn from the bytes that the encoding treats specially, so that equal
// prefixes are common.
var (
	text    = rapid.SliceOfN(rapid.SampledFrom([]byte{0, 1, 'a', 0xfe, 0xff}), 0, 3)
	floats  = rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1), 0}))
	element = rapid.Custom(func(t *rapid.T) tuple.Element {
		e := tuple.Element{Kind: tuple.Kind(rapid.IntRange(0, int(tuple.Time)).Draw(t, "kind"))}
		switch e.Kind {
		case tuple.Bytes, tuple.String:
			e.Bytes = text.Draw(t, "text")
		case tuple.Int:
			return integer(rapid.Int64().Draw(t, "int"))
		case tuple.Uint:
			e.Uint = rapid.Uint64().Draw(t, "uint")
		case tuple.Float:
			e.Float = floats.Draw(t, "float")
		case tuple.Bool:
			e.Bool = rapid.Bool().Draw(t, "bool")
		case tuple.Time:
			e.Time = time.Unix(rapid.Int64Range(-1<<60, 1<<60).Draw(t, "seconds"), rapid.Int64Range(0, 1e9-1).Draw(t, "nanos"))
		}
		return e
	})
	elements = rapid.SliceOfN(element, 1, 3)
)

func encodeAll(es []tuple.Element) (b []byte) {
	for _, e := range es {
		b = encode(b, e)
	}
	return b
}

func TestBytesSortAsValuesDo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tuples := rapid.SliceOfN(elements, 30, 30).Draw(t, "tuples")
		for _, a := range tuples {
			for _, b := range tuples {
				order := slices.CompareFunc(a, b, compare)
				if got := bytes.Compare(encodeAll(a), encodeAll(b)); got != order {
					t.Fatalf("%+v against %+v: got %d, want %d", a, b, got, order)
				}
				below := slices.CompareFunc(a, b[:min(len(a), len(b))], compare) >= 0
				if got := bytes.Compare(encodeAll(b), tuple.After(encodeAll(a))) < 0; got != below {
					t.Fatalf("%+v is below After(%+v): got %t", b, a, got)
				}
			}
		}
	})
}

func TestElementsComeBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		es := elements.Draw(t, "elements")
		rest := encodeAll(es)
		for _, want := range es {
			got, after, err := tuple.Next(rest)
			rest = after
			if err != nil || compare(got, want) != 0 {
				t.Fatalf("got %+v, %v; want %+v", got, err, want)
			}
		}
		if _, err := tuple.Skip(encodeAll(es), len(es)+1); !errors.Is(err, errs.ErrCorrupt) {
			t.Fatalf("skipping past the end: %v", err)
		}
	})
}

func TestPrefixBoundsHoldExactlyTheMatches(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		prefix := text.Draw(t, "prefix")
		start, end := tuple.PrefixBounds(tuple.AppendString(nil, prefix))
		for _, s := range rapid.SliceOfN(text, 30, 30).Draw(t, "strings") {
			key := encode(tuple.AppendString(nil, s), element.Draw(t, "next"))
			if inside := bytes.Compare(start, key) <= 0 && bytes.Compare(key, end) < 0; inside != bytes.HasPrefix(s, prefix) {
				t.Fatalf("%q is inside the bounds of %q: %t", s, prefix, inside)
			}
		}
	})
}

func FuzzNext(f *testing.F) {
	for _, seed := range []string{"\x02a\x00\xff\x00\x15\x01", "\x13\xfe", "\x0c00000000", "\x21", "\x40\x80\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x01"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, key []byte) {
		e, rest, err := tuple.Next(key)
		if err != nil {
			if !errors.Is(err, errs.ErrCorrupt) {
				t.Fatal(err)
			}
			return
		}
		if again, _, err := tuple.Next(encode(nil, e)); err != nil || compare(again, e) != 0 || len(rest) >= len(key) {
			t.Fatalf("%+v came back as %+v, %v", e, again, err)
		}
	})
}
