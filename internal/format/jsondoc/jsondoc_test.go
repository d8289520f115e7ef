package jsondoc_test

import (
	"errors"
	"testing"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

var entity = &shape.Type{Kind: shape.Struct, Fields: []*shape.Field{
	{Name: "A", Type: &shape.Type{Kind: shape.Int8}},
	{Name: "Text", Type: &shape.Type{Kind: shape.String}},
	{Name: "At", Type: &shape.Type{Kind: shape.Time}},
	{Name: "Ints", Type: &shape.Type{Kind: shape.Map, Key: &shape.Type{Kind: shape.Int64}, Elem: &shape.Type{Kind: shape.Bool}}},
	{Name: "Bools", Type: &shape.Type{Kind: shape.Map, Key: &shape.Type{Kind: shape.Bool}, Elem: &shape.Type{Kind: shape.Bool}}},
}}

func TestJSONFromOtherWritersIsRead(t *testing.T) {
	for text, want := range map[string]string{
		`{ "Text" : "\u00e9" , "\u0041" : 1 }`: `{"Text":"é","A":1}`,
		`{"Gone":{"a":[1]},"A":1}`:             `{"A":1}`,
		`{"A":300}`:                            `{"A":300}`, // a newer program may have widened it
	} {
		document, err := jsondoc.Parse(nil, entity, []byte(text))
		if got, _ := jsondoc.Append(nil, entity, document); err != nil || string(got) != want {
			t.Errorf("%s: got %s, %v", text, got, err)
		}
	}
}

func TestBadJSONIsRefused(t *testing.T) {
	for kind, texts := range map[error][]string{
		errs.ErrCorrupt: {``, `{`, `{"A":1}{}`, `{"A":1,}`, "{\"Text\":\"\xff\"}"},
		errs.ErrSchema: {
			`[]`, `{"A":1.5}`, `{"A":"1"}`, `{"Text":{}}`, `{"Text":{"$bytes":"!"}}`, `{"At":{}}`, `{"At":[]}`, `{"At":[1,2,3,4]}`, `{"At":[0,-1,0]}`,
			`{"Ints":{"":true}}`, `{"Ints":{"\"":true}}`, `{"Ints":{"none":true}}`, `{"Bools":{"tru":true}}`,
		},
	} {
		for _, text := range texts {
			if _, err := jsondoc.Parse(nil, entity, []byte(text)); !errors.Is(err, kind) {
				t.Errorf("%s: got %v, want %v", text, err, kind)
			}
		}
	}
}
