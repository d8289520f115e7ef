package stores_test

import (
	"reflect"
	"testing"

	"github.com/kvmap/kvmap/stores"
)

// bound turns "" into nil.
func bound(s string) []byte { return append([]byte(nil), s...) }

func TestBoundsAndCoveredFollowResume(t *testing.T) {
	for _, c := range []struct {
		reverse         bool
		resume, stopped string
		bounds, covered [2]string
	}{
		{false, "", "", [2]string{"a", "z"}, [2]string{"a", "z"}},
		{false, "", "m", [2]string{"a", "z"}, [2]string{"a", "m\x00"}},
		{false, "f", "", [2]string{"f\x00", "z"}, [2]string{"f\x00", "z"}},
		{false, "f", "m", [2]string{"f\x00", "z"}, [2]string{"f\x00", "m\x00"}},
		{true, "", "", [2]string{"a", "z"}, [2]string{"a", "z"}},
		{true, "", "m", [2]string{"a", "z"}, [2]string{"m", "z"}},
		{true, "t", "", [2]string{"a", "t"}, [2]string{"a", "t"}},
		{true, "t", "m", [2]string{"a", "t"}, [2]string{"m", "t"}},
	} {
		r := stores.Range{Space: "s", Start: bound("a"), End: bound("z"), Resume: bound(c.resume), Reverse: c.reverse}
		if start, end := r.Bounds(); [2]string{string(start), string(end)} != c.bounds {
			t.Errorf("%+v: Bounds gave %q and %q", c, start, end)
		}
		want := stores.Check{
			Kind: stores.RangeUnchanged, Space: "s", Key: bound(c.covered[0]), End: bound(c.covered[1]),
			Reverse: c.reverse, Stamp: stores.Stamp{7},
		}
		if got := r.Covered(stores.Scanned{Resume: bound(c.stopped), Stamp: stores.Stamp{7}}); !reflect.DeepEqual(got, want) {
			t.Errorf("%+v: Covered gave %+v", c, got)
		}
	}
}

func TestBoundsLeaveTheCallersBufferAlone(t *testing.T) {
	buffer := []byte("ab")
	r := stores.Range{Resume: buffer[:1]}
	r.Bounds()
	r.Covered(stores.Scanned{Resume: buffer[:1]})
	if string(buffer) != "ab" {
		t.Errorf("the buffer is now %q", buffer)
	}
}

func TestWithinIncludesStartAndExcludesEnd(t *testing.T) {
	for _, c := range []struct {
		key, start, end string
		want            bool
	}{
		{"b", "b", "d", true}, {"c\xff", "b", "d", true}, {"d", "b", "d", false}, {"a\xff", "b", "d", false},
		{"\x00", "", "d", true}, {"\xff", "b", "", true}, {"b", "b", "b", false}, {"c", "d", "b", false},
	} {
		if got := stores.Within([]byte(c.key), []byte(c.start), []byte(c.end)); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}
