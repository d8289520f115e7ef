package browse

import (
	"slices"
	"testing"
)

func TestConditionsAfterWhereEndAtAnd(t *testing.T) {
	for text, want := range map[string][]string{
		``:                                nil,
		`A=1`:                             {`A=1`},
		`A=1 and B in 2,3  AND C=brand`:   {`A=1`, `B in 2,3`, `C=brand`},
		`A="x \" and y" and B=2`:          {`A="x \" and y"`, `B=2`},
		`has no b and A=1`:                {`has no b`, `A=1`},
		`A=1 and has b where B=2 and C=3`: {`A=1`, `has b where B=2 and C=3`},
	} {
		if got := splitAtAnd(text); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
