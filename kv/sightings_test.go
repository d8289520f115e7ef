package kv

import (
	"strconv"
	"testing"
)

func TestSightingsAreBounded(t *testing.T) {
	var s sightings
	for i := range 2 * maxSightings {
		s.earliest(strconv.Itoa(i), sighting{})
	}
	if len(s.byName) != maxSightings {
		t.Errorf("%d sightings are kept, want %d", len(s.byName), maxSightings)
	}
}
