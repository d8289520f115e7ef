package reshape_test

import (
	"database/sql"
	"errors"
	"reflect"
	"strings"
	"testing"

	_ "github.com/kvmap/kvmap/codec/msgpack" // schema.Build looks the default codec up
	"github.com/kvmap/kvmap/internal/engine/migration/reshape"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/schema"
)

// holder is an entity whose field V has the type under test.
type holder[T any] struct {
	_  struct{} `kv:"entity=holders"`
	ID int      `kv:"key"`
	V  T
}

func typeWith[T any](t *testing.T) *shape.Type {
	t.Helper()
	model, err := schema.Build(reflect.TypeFor[holder[T]](), nil)
	if err != nil {
		t.Fatal(err)
	}
	return model.Entity.Type
}

// document returns a holder whose V is given in JSON.
func document(t *testing.T, typ *shape.Type, v string) []byte {
	t.Helper()
	parsed, err := jsondoc.Parse(nil, typ, []byte(`{"ID":1,"V":`+v+`}`))
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

// wantV compares a holder's V with JSON. An empty text means that it has none.
func wantV(t *testing.T, typ *shape.Type, got []byte, v string) {
	t.Helper()
	text, err := jsondoc.Append(nil, typ, got)
	if err != nil {
		t.Fatal(err)
	}
	want := `{"ID":1,"V":` + v + `}`
	if v == "" {
		want = `{"ID":1}`
	}
	if string(text) != want {
		t.Fatalf("got %s, want %s", text, want)
	}
}

type address struct {
	Street string
	Zip    int
}

type street struct{ Street string }

func TestProjectionDropsFieldsAtAnyDepth(t *testing.T) {
	from := typeWith[map[string][]*address](t)
	to := typeWith[map[string][]*street](t)
	got, err := reshape.Projection{}.Apply(from, to, document(t, from, `{"k":[{"Street":"a","Zip":1},null]}`))
	if err != nil {
		t.Fatal(err)
	}
	wantV(t, to, got, `{"k":[{"Street":"a"},null]}`)
}

func TestProjectionRenamesOneField(t *testing.T) {
	type renamed struct {
		Road string
		Zip  int
	}
	from := typeWith[[]address](t)
	to := typeWith[[]renamed](t)
	projection := reshape.Projection{Renamed: to.Field("V").Type.Elem.Field("Road"), OldName: "Street"}
	got, err := projection.Apply(from, to, document(t, from, `[{"Street":"a","Zip":1}]`))
	if err != nil {
		t.Fatal(err)
	}
	wantV(t, to, got, `[{"Road":"a","Zip":1}]`)
}

func TestRetypingCarriesOnlyExactValuesOver(t *testing.T) {
	// These have a wrapper's fields, and none of its methods.
	type oldInt32 sql.NullInt32
	type oldInt64 sql.NullInt64
	cases := []struct {
		name     string
		from, to *shape.Type
		value    string
		want     string
		lost     bool
	}{
		{"wider integer", typeWith[int8](t), typeWith[int64](t), "-5", "-5", false},
		{"narrower integer", typeWith[int64](t), typeWith[int8](t), "127", "127", false},
		{"overflow", typeWith[int64](t), typeWith[int8](t), "128", "", true},
		{"negative to unsigned", typeWith[int](t), typeWith[uint](t), "-1", "", true},
		{"whole float", typeWith[float64](t), typeWith[int](t), "3", "3", false},
		{"fraction", typeWith[float64](t), typeWith[int](t), "3.5", "", true},
		{"inexact float32", typeWith[float64](t), typeWith[float32](t), "0.1", "", true},
		{"string to bytes", typeWith[string](t), typeWith[[]byte](t), `"hi"`, `"aGk="`, false},
		{"bytes that are no UTF-8", typeWith[[]byte](t), typeWith[string](t), `"/w=="`, "", true},
		{"text of a number", typeWith[string](t), typeWith[int](t), `"12"`, "", true},
		{"text of zero", typeWith[string](t), typeWith[int](t), `"0.00"`, "", false},
		{"text of false", typeWith[string](t), typeWith[bool](t), `"false"`, "", false},
		{"zero", typeWith[int](t), typeWith[string](t), "0", "", false},
		{"pointer to value", typeWith[*int](t), typeWith[int](t), "7", "7", false},
		{"list", typeWith[[]int64](t), typeWith[[]int16](t), "[1,2]", "[1,2]", false},
		{"list with one misfit", typeWith[[]int64](t), typeWith[[]int16](t), "[1,70000]", "", true},
		{"list to a shorter array", typeWith[[]int](t), typeWith[[1]int](t), "[1,2]", "", true},
		{"map", typeWith[map[string]int64](t), typeWith[map[string]int8](t), `{"a":1}`, `{"a":1}`, false},
		{"map with one misfit", typeWith[map[string]int64](t), typeWith[map[string]int8](t), `{"a":300}`, "", true},
		{"null wrapper", typeWith[sql.NullInt32](t), typeWith[sql.NullInt64](t), "4", "4", false},
		{
			"null wrapper in its old form", typeWith[oldInt32](t), typeWith[oldInt64](t),
			`{"Int32":4,"Valid":true}`, `{"Int64":4,"Valid":true}`, false,
		},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			retyping := reshape.NewRetyping(c.from, c.to, nil)
			got, err := retyping.Apply(c.from, c.to, document(t, c.from, c.value))
			if err != nil {
				t.Fatal(err)
			}
			wantV(t, c.to, got, c.want)
			err = retyping.Check(got, got)
			if errors.Is(err, errs.ErrInvalid) != c.lost {
				t.Fatalf("Check returned %v, and lost is %t", err, c.lost)
			}
		})
	}
}

func TestCheckJudgesWhatTheFunctionMade(t *testing.T) {
	type textZip struct{ Zip string }
	type tree[T any] struct {
		N    T
		Kids []tree[T]
	}
	cases := []struct {
		name          string
		from, to      *shape.Type
		reset         []string
		value, result string
		refusal       string
	}{
		{"set", typeWith[string](t), typeWith[int](t), nil, `"12"`, "12", ""},
		{"left zero", typeWith[string](t), typeWith[int](t), nil, `"12"`, "0", `migrate.Reset("V")`},
		{"reset", typeWith[string](t), typeWith[int](t), []string{"V"}, `"12"`, "0", ""},
		{"appended to", typeWith[[]int64](t), typeWith[[]int16](t), nil, "[1]", "[1,1]", "appended"},
		{"replaced", typeWith[[]int64](t), typeWith[[]int16](t), nil, "[1]", "[2,3]", ""},
		{"filtered", typeWith[[]textZip](t), typeWith[[]address](t), nil, `[{"Zip":"1"},{"Zip":"2"}]`, `[{"Zip":2}]`, ""},
		{
			"one element missed", typeWith[[]textZip](t), typeWith[[]address](t), nil,
			`[{"Zip":"1"},{"Zip":"2"}]`, `[{"Zip":1},{"Zip":0}]`, `migrate.Reset("V.Zip")`,
		},
		{
			"missed deep in a tree", typeWith[tree[string]](t), typeWith[tree[int]](t), nil,
			`{"N":"1","Kids":[{"N":"2"}]}`, `{"N":1,"Kids":[{"N":0}]}`, `migrate.Reset("V.N")`,
		},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			retyping := reshape.NewRetyping(c.from, c.to, c.reset)
			carried, err := retyping.Apply(c.from, c.to, document(t, c.from, c.value))
			if err != nil {
				t.Fatal(err)
			}
			err = retyping.Check(carried, document(t, c.to, c.result))
			if (err != nil) != (c.refusal != "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
				t.Fatalf("got %v, want %q", err, c.refusal)
			}
		})
	}
}

func TestRetypingForgetsTheRecordBefore(t *testing.T) {
	from := typeWith[int64](t)
	to := typeWith[int8](t)
	retyping := reshape.NewRetyping(from, to, nil)
	for _, value := range []string{"300", "3"} {
		if _, err := retyping.Apply(from, to, document(t, from, value)); err != nil {
			t.Fatal(err)
		}
		if retyping.NeedsCheck() != (value == "300") {
			t.Fatalf("NeedsCheck is %t after %s", retyping.NeedsCheck(), value)
		}
	}
}
