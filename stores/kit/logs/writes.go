// Package logs has the parts of a numbered log (see [stores.NextLogPosition]) that do not
// depend on the engine.
//
// A driver reports [stores.Capabilities.Logs], keeps a [Hub], and uses them in four places:
//
//   - Commit calls [Writes] after its checks, and makes those writes with the batch's own.
//     Once they are durable, it calls [Hub.WakeAppended].
//   - DropSpace calls [Hub.Wake].
//   - FollowLog returns [Hub.Follow].
//   - Close calls [Hub.Close].
//
// If other processes write to the engine too, the driver also sets [Hub.Listen].
package logs

import (
	"slices"

	"github.com/kvmap/kvmap/stores"
)

// State is the store as a commit sees it. A check.State is one.
type State interface {
	// Lookup finds an entry. Its bytes need to stay valid only until the next call.
	Lookup(space string, key []byte) (e stores.Entry, found bool, err error)
}

type position = [stores.LogPositionSize]byte

// endKey is shared by every write of a log's end, since a store does not change its arguments.
var endKey = []byte(stores.LogEndKey)

// Writes returns the writes that carry out appends. No other commit may append to those logs
// until the writes are made. Those of one log are together and in key order: its new
// entries, whose keys have never been written, and then its end.
func Writes(state State, appends []stores.Append) ([]stores.Write, error) {
	if len(appends) == 0 {
		return nil, nil
	}
	writes := make([]stores.Write, 0, len(appends)+1)
	keys := make([]byte, 0, (len(appends)+1)*stores.LogPositionSize)
	keep := func(p position) []byte {
		keys = append(keys, p[:]...)
		return slices.Clip(keys[len(keys)-len(p):])
	}
	done := make([]string, 0, 4)
	for i := range appends {
		log := appends[i].Log
		if slices.Contains(done, log) {
			continue
		}
		done = append(done, log)
		end, err := readEnd(state, log)
		if err != nil {
			return nil, err
		}
		for _, a := range appends[i:] {
			if a.Log == log {
				writes = append(writes, stores.Write{Space: log, Key: keep(end), Value: a.Value, Expires: a.Expires})
				end = stores.NextLogPosition(end, a.Value)
			}
		}
		writes = append(writes, stores.Write{Space: log, Key: endKey, Value: keep(end)})
	}
	return writes, nil
}

func readEnd(state State, log string) (position, error) {
	e, found, err := state.Lookup(log, endKey)
	if err != nil || !found {
		return position{}, err
	}
	if len(e.Value) != stores.LogPositionSize {
		return position{}, stores.Errorf(stores.ErrCorrupt, "log %s: the entry that marks its end is damaged", log)
	}
	return position(e.Value), nil
}
