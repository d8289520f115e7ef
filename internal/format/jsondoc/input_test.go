package jsondoc_test

import (
	"errors"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

var brought = &shape.Type{Kind: shape.Struct, Fields: append([]*shape.Field{
	{Name: "UserID", Type: &shape.Type{Kind: shape.Uint64}},
	{Name: "Pair", Type: &shape.Type{Kind: shape.List, Len: 2, Elem: &shape.Type{Kind: shape.Float32}}},
	{Name: "Hash", Type: &shape.Type{Kind: shape.Bytes, Len: 2}},
	{Name: "Url", Type: &shape.Type{Kind: shape.String}},
	{Name: "URL", Type: &shape.Type{Kind: shape.String}},
	{Name: "Inner", Type: &shape.Type{Kind: shape.Pointer, Elem: entity}},
}, entity.Fields...)}

func inPrague(t *testing.T) *jsondoc.Input {
	zone, err := time.LoadLocation("Europe/Prague")
	if err != nil {
		t.Fatal(err)
	}
	return &jsondoc.Input{Zone: zone}
}

func TestInputTakesOtherSpellings(t *testing.T) {
	in := inPrague(t)
	in.NullAsZero = true
	for text, want := range map[string]string{
		`{"user_id":18446744073709551615,"a":-1e2}`: `{"UserID":18446744073709551615,"A":-100}`,
		`{"A":null,"Inner":null,"Pair":[0.5,null]}`: `{"A":0,"Inner":null,"Pair":[0.5,0]}`,
		`{"A":1,"inner":{"a":2},"text":"x"}`:        `{"A":1,"Inner":{"A":2},"Text":"x"}`,
		`{"At":"2024-01-02 03:04:05.5+01"}`:         `{"At":"2024-01-02T03:04:05.5+01:00"}`,
		`{"At":"2024-01-02t03:04-0530"}`:            `{"At":"2024-01-02T03:04:00-05:30"}`,
		`{"At":"2024-01-02 03:04:05 UTC"}`:          `{"At":"2024-01-02T03:04:05Z"}`,
		`{"At":"2024-07-02"}`:                       `{"At":"2024-07-02T00:00:00+02:00"}`,
	} {
		document, _, err := in.Parse(nil, brought, []byte(text))
		if got, _ := jsondoc.Append(nil, brought, document); err != nil || string(got) != want {
			t.Errorf("%s: got %s, %v", text, got, err)
		}
	}
}

func TestInputRefusesWhatWouldBeMisread(t *testing.T) {
	in := inPrague(t)
	for text, want := range map[string]string{
		`{"Txet":""}`:                      "did you mean Text",
		`{"url":""}`:                       "either of two",
		`{"A":1,"Inner":{},"a":2}`:         "field A: it is given twice",
		`{"A":null}`:                       "cannot be null",
		`{"A":128}`:                        "128 does not fit int8",
		`{"A":1.0000000000000000001}`:      "does not fit int8",
		`{"UserID":-1}`:                    "does not fit uint64",
		`{"UserID":1.2345678901234567e19}`: "does not fit uint64",
		`{"Pair":[1]}`:                     "needs 2",
		`{"Pair":[1,1e39]}`:                "expected float32",
		`{"Hash":"AA=="}`:                  "needs 2",
		`{"Inner":[]}`:                     "expected an object",
		`{"Ints":{"1":true,"1":true}}`:     "a key twice",
		`{"Ints":{"null":true}}`:           "expected int64",
		`{"At":1700000000}`:                "ambiguous",
		`{"At":"01/02/2024"}`:              "ambiguous",
		`{"At":"2024-02-30"}`:              "out of range",
		`{"At":"2024-03-31 02:30"}`:        "clocks change",
		`{"At":"2024-10-27 02:30"}`:        "clocks change",
		`{"A":1`:                           "not JSON",
	} {
		if _, _, err := in.Parse(nil, brought, []byte(text)); !errors.Is(err, errs.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
