// Package check evaluates a batch's checks, for drivers that read the state in
// this process and use digests as stamps.
package check

import (
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// State is one consistent state of a store. Expired entries are not part of it.
type State interface {
	// Lookup finds an entry, whose bytes are valid until the next call.
	Lookup(space string, key []byte) (e stores.Entry, found bool, err error)
	// RangeStamp returns what Include makes of the entries from start up to end.
	RangeStamp(space string, start, end []byte) (stores.Stamp, error)
}

// All returns a [*stores.CheckError] for the first check that does not hold.
func All(state State, checks []stores.Check) error {
	for i := range checks {
		ok, err := holds(state, &checks[i])
		if err != nil {
			return err
		}
		if !ok {
			return &stores.CheckError{Index: i}
		}
	}
	return nil
}

func holds(state State, c *stores.Check) (bool, error) {
	switch c.Kind {
	case stores.Absent, stores.Present:
		_, found, err := state.Lookup(c.Space, c.Key)
		return found == (c.Kind == stores.Present), err
	case stores.Unchanged:
		e, found, err := state.Lookup(c.Space, c.Key)
		return found && Stamp(&e) == c.Stamp, err
	case stores.RangeUnchanged:
		stamp, err := state.RangeStamp(c.Space, c.Key, c.End)
		return stamp == c.Stamp, err
	}
	return false, errs.New(stores.ErrInvalid, "space %s: unknown kind of check %d", c.Space, c.Kind)
}
