package postgres

import (
	"testing"
	"time"

	"github.com/kvmap/kvmap/stores"
)

// SweepOften speeds up the sweep of the stores that a test opens.
func SweepOften(t *testing.T) {
	usual := sweepInterval
	sweepInterval = 10 * time.Millisecond
	t.Cleanup(func() { sweepInterval = usual })
}

// WaitLongForAnswers keeps a slow machine from costing the stores that a test opens
// a connection.
func WaitLongForAnswers(t *testing.T) {
	usualTimeout := drainTimeout
	usualGrace := transferGrace
	drainTimeout = time.Minute
	transferGrace = time.Minute
	t.Cleanup(func() {
		drainTimeout = usualTimeout
		transferGrace = usualGrace
	})
}

// EmptyRange returns the check that a space is empty.
func EmptyRange(space string) stores.Check {
	return stores.Check{Kind: stores.RangeUnchanged, Space: space, Stamp: newRangeStamp().stamp()}
}
