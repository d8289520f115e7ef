package span_test

import (
	"bytes"
	"testing"

	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/internal/query/span"
)

func TestDescendingReversesTheOrderAndKeepsEveryRange(t *testing.T) {
	values := [][]byte{tuple.AppendNil(nil)}
	bounds := [][]byte{nil}
	for _, s := range []string{"", "\x00", "\x00\x00", "\x00\xff", "\x01", "a", "a\x00", "a\x00\xff", "a\x01", "ab", "a\xff", "b", "\xff", "\xff\xff"} {
		value := tuple.AppendString(nil, []byte(s))
		start, end := tuple.PrefixBounds(value)
		values = append(values, value)
		bounds = append(bounds, start, end)
	}
	var keys [][]byte
	for i, value := range values {
		bounds = append(bounds, value, tuple.After(value))
		key := tuple.AppendNil(tuple.AppendDescending(nil, value))
		if i > 0 && bytes.Compare(key, keys[i-1]) >= 0 {
			t.Errorf("%x does not sort before %x", value, values[i-1])
		}
		if got, rest := tuple.CutDescending(key); !bytes.Equal(got, value) || len(rest) != 1 {
			t.Errorf("%x came back as %x, and then %x", value, got, rest)
		}
		keys = append(keys, key)
	}
	for _, lo := range bounds {
		for _, hi := range bounds {
			set := span.Set{{Lo: lo, Hi: hi}}
			descending := span.Descending(set)
			for i, value := range values {
				if descending.Contains(keys[i]) != set.Contains(value) {
					t.Fatalf("from %x to %x, the sets disagree on %x", lo, hi, value)
				}
			}
		}
	}
}
