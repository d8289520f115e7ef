package shape_test

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/plan"
)

func of[T any]() *shape.Type {
	n, err := plan.For(reflect.TypeFor[T]())
	if err != nil {
		panic(err)
	}
	return n.Shape
}

// stored returns t as it comes back from the catalog, and its form there.
func stored(t *testing.T, declared *shape.Type) (*shape.Type, string) {
	t.Helper()
	text, err := json.Marshal(declared)
	loaded := new(shape.Type)
	if err = errors.Join(err, json.Unmarshal(text, loaded)); err != nil {
		t.Fatal(err)
	}
	return loaded, string(text)
}

type (
	one[T any] struct{ A T }
	node       struct {
		ID    [16]byte
		Next  *node
		Parts map[string][]one[int8]
		Again one[int8]
	}
	largerNode struct {
		ID   [16]byte
		Next *largerNode
		At   time.Time
	}
)

func TestTheCatalogsFormKeepsCyclesAndSharing(t *testing.T) {
	loaded, text := stored(t, of[node]())
	const want = `{"kind":"struct","fields":[{"name":"ID","kind":"bytes","len":16},` +
		`{"name":"Next","kind":"pointer","elem":{"kind":"struct","same":1}},` +
		`{"name":"Parts","kind":"map","key":{"kind":"string"},"elem":{"kind":"list","elem":{"kind":"struct","fields":[{"name":"A","kind":"int8"}]}}},` +
		`{"name":"Again","kind":"struct","same":2}]}`
	if _, again := stored(t, loaded); text != want || again != want || loaded.Field("Next").Type.Elem != loaded {
		t.Errorf("got\n%s\nand then\n%s", text, again)
	}
}

func TestAMalformedTypeIsRefused(t *testing.T) {
	for _, text := range []string{
		`{}`, `{"kind":"other"}`, `{"kind":"list"}`, `{"kind":"map","elem":{"kind":"bool"}}`, `{"kind":"bytes","len":-1}`,
		`{"kind":"int8","was":[""]}`, `{"kind":"struct","same":1}`, `{"kind":"struct","fields":[{"name":"A","kind":"struct","same":1}]}`,
	} {
		if json.Unmarshal([]byte(text), new(shape.Type)) == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}

func TestMergeAddsAndNeverDrops(t *testing.T) {
	catalog, _ := stored(t, of[one[int8]]())
	for i, step := range []struct {
		declared      *shape.Type
		grew, partial bool
	}{
		{of[one[int8]](), false, false},
		{of[one[int64]](), true, false},
		{of[one[int8]](), false, false}, // the older program starts again
		{of[struct {
			A int64
			B *node
		}](), true, false},
		{of[one[int64]](), false, true},
		{of[struct{ B *largerNode }](), true, true},
		{of[struct{ B *largerNode }](), false, true},
	} {
		m, err := shape.Merge(catalog, step.declared)
		if err != nil || m.Grew != step.grew || m.Partial != step.partial {
			t.Fatalf("step %d: got %+v, %v", i, m, err)
		}
		catalog, _ = stored(t, m.Type)
	}
	for path, want := range map[string]string{"A": "int64", "B.Next.Next.At": "time", "B.Next.Again.A": "int8"} {
		if _, got, err := catalog.Lookup(path); err != nil || got.String() != want {
			t.Errorf("%s: got %v, %v", path, got, err)
		}
	}
}

// message describes fields such as "A" and "B:choice", which is in a oneof.
func message(wire string, fields ...string) *shape.Type {
	t := &shape.Type{Kind: shape.Struct}
	for _, f := range fields {
		name, oneof, _ := strings.Cut(f, ":")
		t.Fields = append(t.Fields, &shape.Field{
			Name: name, GoName: name, Number: int32(name[0]), Oneof: oneof, Type: &shape.Type{Kind: shape.Int32, Wire: wire},
		})
	}
	return t
}

func TestMergeRefusesWhatWouldMisread(t *testing.T) {
	for _, c := range []struct {
		stored, declared *shape.Type
		says             string
	}{
		{of[one[string]](), of[one[int]](), "field A: stored as string, and declared as int64"},
		{of[one[int64]](), of[one[int32]](), "restore the type"},
		{of[one[int8]](), of[one[uint64]](), "restore the type"},
		{of[one[*int]](), of[one[int]](), "restore the type"},
		{of[one[[2]int]](), of[one[[3]int]](), "restore the type"},
		{of[one[map[int]one[int]]](), of[one[map[int]one[bool]]](), "field A.A"},
		{of[one[int8]](), of[struct{ B int16 }](), "tag it name=A"},
		{of[one[[]node]](), of[struct{ B []largerNode }](), "tag it name=A"},
		{message("int32", "A"), message("sint32", "A"), "protobuf int32"},
		{message("int32", "A"), message("int32", "A2"), "tag it name=A"},
		{message("int32", "A", "B"), message("int32", "A:x", "B:x"), "oneof"},
		{message("int32", "A:x", "B:x"), message("int32", "A:x", "B"), "oneof"},
	} {
		if _, err := shape.Merge(c.stored, c.declared); !errors.Is(err, errs.ErrSchema) || !strings.Contains(err.Error(), c.says) {
			t.Errorf("got %v, want an error that says %q", err, c.says)
		}
	}
}

func TestAOneofKeepsItsStoredNameAsItGrows(t *testing.T) {
	declared := message("int32", "A:y", "C:y", "D:z", "E:z")
	m, err := shape.Merge(message("int32", "A:x", "B:x", "D"), declared)
	if err != nil {
		t.Fatal(err)
	}
	_, want := stored(t, message("int32", "A:x", "B:x", "D:z", "C:x", "E:z"))
	if _, got := stored(t, m.Type); got != want || declared.Field("C").Oneof != "y" {
		t.Errorf("got %s", got)
	}
}

func TestLookupGoesByGoNames(t *testing.T) {
	type Inner struct {
		City string `kv:"name=c"`
	}
	outer := of[struct {
		Inner `kv:"name=in"`
		Homes []*Inner
	}]()
	for path, want := range map[string][]string{"City": {"in", "c"}, "Inner.City": {"in", "c"}, "Homes.City": {"Homes", "c"}} {
		if got, _, err := outer.Lookup(path); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, %v", path, got, err)
		}
	}
	if got := outer.GoPath([]string{"in", "c"}); got != "Inner.City" {
		t.Errorf("the Go path is %s", got)
	}
	if _, _, err := outer.Lookup("Homes.city"); !errors.Is(err, errs.ErrInvalid) || !strings.Contains(err.Error(), "did you mean City?") {
		t.Error(err)
	}
}
