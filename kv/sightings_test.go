package kv

import (
	"strconv"
	"testing"
)

func TestSightingsAreBounded(t *testing.T) {
	var s sightings
	for i := range 2 * maxSightings {
		s.earliest(sighting{holder: strconv.Itoa(i)})
	}
	if len(s.byHolder) != maxSightings {
		t.Errorf("%d sightings are kept, want %d", len(s.byHolder), maxSightings)
	}
}
