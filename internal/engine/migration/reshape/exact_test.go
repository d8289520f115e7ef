package reshape_test

import (
	"testing"

	"github.com/kvmap/kvmap/internal/engine/migration/reshape"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

func TestRetypingCarriesOverTheNumbersThatAnExactKindHolds(t *testing.T) {
	holding := func(kind shape.Kind) *shape.Type {
		return &shape.Type{Kind: shape.Struct, Fields: []*shape.Field{{Name: "V", GoName: "V", Type: &shape.Type{Kind: kind}}}}
	}
	const lost = ""
	for _, c := range []struct {
		from, to    shape.Kind
		value, want string
	}{
		{shape.Int64, shape.Decimal, `-1200`, `"-1200"`},
		{shape.Float64, shape.Decimal19, `0.25`, `"0.25"`},
		{shape.Float64, shape.Decimal19, `0.1`, lost},
		{shape.Float64, shape.Decimal, `0.1`, lost},
		{shape.Float64, shape.Decimal, `"NaN"`, lost},
		{shape.Float64, shape.BigFloat, `0.1`, `"0.1"`},
		{shape.Decimal, shape.Decimal19, `"1.50"`, `"1.50"`},
		{shape.Decimal19, shape.Decimal, `"1.50"`, `"1.50"`},
		{shape.Decimal, shape.Decimal19, `"1e-20"`, lost},
		{shape.Decimal, shape.Int8, `"12.00"`, `12`},
		{shape.Decimal, shape.Int8, `"128"`, lost},
		{shape.Decimal, shape.BigInt, `"1.5"`, lost},
		{shape.Decimal, shape.Float64, `"0.1"`, lost},
		{shape.Decimal, shape.Rational, `"0.1"`, `"1/10"`},
		{shape.Rational, shape.Decimal, `"1/8"`, `"0.125"`},
		{shape.Rational, shape.Decimal, `"1/3"`, lost},
		{shape.Rational, shape.BigFloat, `"1/3"`, lost},
	} {
		from := holding(c.from)
		to := holding(c.to)
		before, err := jsondoc.Parse(nil, from, []byte(`{"V":`+c.value+`}`))
		if err != nil {
			t.Fatal(err)
		}
		retyping := reshape.NewRetyping(&shape.Type{}, to, nil)
		after, err := retyping.Apply(from, to, before)
		if err != nil {
			t.Fatal(err)
		}
		got, err := jsondoc.Append(nil, to, after)
		refused := retyping.Check(after, after) != nil
		if err != nil || refused != (c.want == lost) || !refused && string(got) != `{"V":`+c.want+`}` {
			t.Errorf("the %s %s as a %s: got %s, %v; refused: %v", c.from, c.value, c.to, got, err, refused)
		}
	}
}
