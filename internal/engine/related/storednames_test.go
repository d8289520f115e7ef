package related

import (
	"slices"
	"testing"
)

func TestShortNamesDropTheSuffixOfAKey(t *testing.T) {
	for field, want := range map[string][]string{
		"CustomerID":  {"Customer"},
		"customer_id": {"customer"},
		"TagIDs":      {"Tags"},
		"Home.CityId": {"Home.City", "City"},
		"Home.ID":     nil,
		"Owner":       nil,
	} {
		if got := ShortNames(field); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", field, got, want)
		}
	}
}
