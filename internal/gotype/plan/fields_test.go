package plan_test

import (
	"reflect"
	"testing"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/codec/json"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/plan"
	"github.com/kvmap/kvmap/internal/mem"
)

func compile[T any](t *testing.T, opts plan.Options) *plan.Node {
	t.Helper()
	n, err := plan.Compile(reflect.TypeFor[T](), opts)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func TestEmbeddedFieldsArePromoted(t *testing.T) {
	got := roundTrip(t, json.Codec{}, &embedder{base: base{"id", "inner"}, extra: &extra{}, asText: asText{"text"}, Name: 1})
	const want = `{"ID":"id","Name":"inner","Note":"","Time":"0001-01-01T00:00:00Z","asText":"text","OuterName":1}`
	if string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAnAddedTagAppliesToOnePath(t *testing.T) {
	type pair struct{ A, B base }
	n := compile[pair](t, plan.Options{Tags: map[string]string{"A.ID": "name=x", "_": "entity=pairs"}})
	a, _, _ := n.Shape.Lookup("A.ID")
	b, _, _ := n.Shape.Lookup("B.ID")
	if a[1] != "x" || b[1] != "ID" || n.Entity.Name != "pairs" {
		t.Errorf("stored as %v and %v in %q", a, b, n.Entity.Name)
	}
	_, err := plan.Compile(reflect.TypeFor[pair](), plan.Options{Tags: map[string]string{"A.Id": "index"}})
	wantError(t, "a misspelt path", err, errs.ErrInvalid, "A.Id")
}

func TestAPluginMayHaveFieldsThatAreRefusedOtherwise(t *testing.T) {
	if kind := compile[field[complex128]](t, plan.Options{Lenient: true}).Shape.Fields[0].Type.Kind; kind != shape.Opaque {
		t.Errorf("got %s", kind)
	}
}

func TestARouteCreatesWhatIsMissingOnlyOnSuccess(t *testing.T) {
	var v field[*embedder]
	route := compile[field[*embedder]](t, plan.Options{}).Route([]string{"F", "Note"})
	if zero, err := route.Append(nil, mem.Of(&v)); string(zero) != "\xa0" || err != nil {
		t.Errorf("behind nil: %x, %v", zero, err)
	}
	if err := route.Set(mem.Of(&v), msgp.AppendInt(nil, 1)); err == nil || v.F != nil {
		t.Errorf("a number for a string: %+v, %v", v, err)
	}
	if err := route.Set(mem.Of(&v), msgp.AppendString(nil, "set")); err != nil || v.F.Note != "set" {
		t.Errorf("got %+v, %v", v, err)
	}
}

type (
	secret struct {
		Kept   int
		Secret string `kv:"-"`
	}
	secrets struct {
		*secret
		List  []secret
		Array [1]*secret
		Map   map[int]secret
		Next  *secrets
	}
)

func TestStrippingZeroesUnstoredFieldsInACopy(t *testing.T) {
	with := func(text string) *secrets {
		s := secret{1, text}
		return &secrets{new(s), []secret{s}, [1]*secret{new(s)}, map[int]secret{1: s}, &secrets{List: []secret{}, secret: new(s)}}
	}
	original := with("secret")
	stripper := plan.NewStripper(compile[secrets](t, plan.Options{}))
	stripped, err := stripper.Copy(mem.Of(original))
	if err != nil || !reflect.DeepEqual(mem.As[secrets](stripped), with("")) || !reflect.DeepEqual(original, with("secret")) {
		t.Errorf("got %+v from %+v, %v", mem.As[secrets](stripped), original, err)
	}
	original.Next = original
	_, err = stripper.Copy(mem.Of(original))
	wantError(t, "a cycle", err, errs.ErrTooLarge, "")
}
