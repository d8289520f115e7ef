package planner

import (
	"testing"

	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/query/span"
)

func TestTheCacheIsBoundedAndKeepsNoValues(t *testing.T) {
	var cache choiceCache
	shapes := make([]queryShape, maxCachedShapes+1)
	for i := range shapes {
		shapes[i].leaves[0] = new(doc.Path)
		cache.add(&shapes[i], Branch{Spans: span.Set{span.Point([]byte("secret"))}}, Sorted)
	}
	if first := cache.get(&shapes[0]); first == nil || first.mode != Sorted || first.branch.Spans != nil {
		t.Errorf("the first choice is %+v", first)
	}
	if cache.get(&shapes[maxCachedShapes]) != nil {
		t.Error("a full cache took another choice")
	}
}
