package dump

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestSecondReadingFindsTheSameValues(t *testing.T) {
	for text, irregular := range map[string]bool{
		"{\"a\":[1]}\r\n\n  {\"b\":\"],\"} ":      false,
		"\ufeff[\n{\"a\":1},\n{}\n,{\"b\":[]}]\n": false,
		"[]":                           false,
		strings.Repeat("{}\n", 2*2048): false,
		`{"a":"` + strings.Repeat("x", 1<<18) + "\"}\n{}": false,
		"{} {}":       true,
		"{\n}\n{}":    true,
		"{}\n[1]\n{}": true,
	} {
		var layout Layout
		var first, second []string
		describe := func(v Value) string { return fmt.Sprint(v.Line, string(v.Text), v.Err) }
		err := EachValue(t.Context(), strings.NewReader(text), func(v Value) error {
			layout.Note(v)
			first = append(first, describe(v))
			return nil
		})
		if err != nil || layout.irregular != irregular {
			t.Fatalf("%.40q: %v, irregular is %t", text, err, layout.irregular)
		}
		keep := func(values []Value, same *[]Value) { *same = values }
		err = ConvertValues(t.Context(), strings.NewReader(text), &layout, keep, func(values *[]Value) error {
			for _, v := range *values {
				second = append(second, describe(v))
			}
			return nil
		})
		if err != nil || !slices.Equal(first, second) {
			t.Errorf("%.40q: the second reading has %.40q, %v, want %.40q", text, second, err, first)
		}
	}
}
