package lock

import (
	"strconv"
	"testing"
)

func TestObservationsAreBounded(t *testing.T) {
	var s observations
	for i := range 2 * maxObservations {
		s.earliest(strconv.Itoa(i), observation{})
	}
	if len(s.byName) != maxObservations {
		t.Errorf("%d observations are kept, want %d", len(s.byName), maxObservations)
	}
}
