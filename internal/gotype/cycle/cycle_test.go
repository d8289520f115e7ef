package cycle_test

import (
	"reflect"
	"testing"

	"github.com/kvmap/kvmap/internal/gotype/cycle"
)

type node struct {
	Left, Right *node
	Held        any
	Skipped     *node
	hidden      *node
}

func TestCheck(t *testing.T) {
	pointer := new(node)
	held := new(node)
	ignored := new(node)
	list := make([]any, 1)
	table := map[string]any{}
	pointer.Left, held.Held, list[0], table[""] = pointer, [1]*node{held}, list, table
	ignored.Skipped = ignored
	ignored.hidden = ignored
	var shared, long *node
	for range 100 {
		shared = &node{Left: shared, Right: shared}
	}
	for range 10_001 {
		long = &node{Left: long}
	}
	prefix := make([]any, 2)
	prefix[1] = prefix[:1]

	for name, c := range map[string]struct {
		value   any
		refused bool
	}{
		"a pointer": {pointer, true}, "an interface": {held, true}, "a list": {list, true}, "a map": {table, true},
		"too deep": {long, true},
		"nil":      {nil, false}, "shared parts": {shared, false}, "fields that are not followed": {ignored, false},
		"a list that holds its own start": {prefix, false},
	} {
		if err := cycle.Check(c.value, func(f reflect.StructField) bool { return f.Name == "Skipped" }); (err != nil) != c.refused {
			t.Errorf("%s: %v", name, err)
		}
	}
}
