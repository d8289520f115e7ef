// Package check evaluates the checks of a [stores.Batch] in the driver's process. It
// suits an engine that the driver can read while it keeps other writers out, by a lock
// or a transaction.
//
// A driver uses it in three places:
//
//   - Get sets an entry's stamp with [Stamp], if the key asks for one.
//   - Scan passes each entry that it visits to [Include], if the range asks for a stamp.
//   - Commit calls [All], and writes only if that returns nil. No other commit may come
//     between the two.
//
// A stamp is a digest of keys, values and expiries, so the engine needs no revision
// numbers. It means nothing to another process: do not store it, or send it to a server.
package check

import "github.com/kvmap/kvmap/stores"

// State is one consistent state of a store. Expired entries are not part of it.
type State interface {
	// Lookup finds an entry, and sets its Key, Value and Expires. The bytes need to
	// stay valid only until the next call.
	Lookup(space string, key []byte) (e stores.Entry, found bool, err error)
	// RangeStamp passes the entries from start up to end to [Include], and returns the
	// stamp. An empty bound is open. A store that is not ordered is never asked.
	RangeStamp(space string, start, end []byte) (stores.Stamp, error)
}

// All returns nil if every check holds, and a [*stores.CheckError] for the first that
// does not. An error from state is returned as it is.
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
		if err != nil {
			return false, err
		}
		return found == (c.Kind == stores.Present), nil
	case stores.Unchanged:
		e, found, err := state.Lookup(c.Space, c.Key)
		if err != nil {
			return false, err
		}
		return found && Stamp(&e) == c.Stamp, nil
	case stores.RangeUnchanged:
		stamp, err := state.RangeStamp(c.Space, c.Key, c.End)
		if err != nil {
			return false, err
		}
		return stamp == c.Stamp, nil
	}
	return false, stores.Errorf(stores.ErrInvalid, "space %s: unknown kind of check %d", c.Space, c.Kind)
}
