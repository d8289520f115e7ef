package mock

import (
	"slices"
	"strconv"
	"strings"

	"github.com/kvmap/kvmap/stores"
)

// Op names a method of the store.
type Op string

// The methods that are logged, and can be given faults.
const (
	Get       Op = "get"
	Scan      Op = "scan"
	Count     Op = "count"
	Commit    Op = "commit"
	Spaces    Op = "spaces"
	DropSpace Op = "drop"
	// Snapshot is the opening of a snapshot. Only AllCalls has it, and only a rule that names it strikes it.
	Snapshot Op = "snapshot"
)

// Call is one call to the store, whether or not it succeeded.
type Call struct {
	Op Op
	// Spaces are those that it names, sorted.
	Spaces []string
	// Keys counts the keys of a Get, the ranges of a Scan or Count, or the
	// writes of a Commit.
	Keys int
}

func getCall(keys []stores.Key) Call {
	call := Call{Op: Get, Keys: len(keys)}
	for _, k := range keys {
		call.addSpace(k.Space)
	}
	return call
}

func scanCall(ranges []stores.Range) Call {
	call := Call{Op: Scan, Keys: len(ranges)}
	for _, r := range ranges {
		call.addSpace(r.Space)
	}
	return call
}

func countCall(r stores.Range) Call { return Call{Op: Count, Spaces: []string{r.Space}, Keys: 1} }

// String gives the form "get addresses,users 3". It names bookkeeping spaces
// only if there are no others.
func (c Call) String() string {
	words := []string{string(c.Op)}
	spaces := c.Spaces
	if !c.onlyBookkeeping() {
		spaces = slices.DeleteFunc(slices.Clone(spaces), isBookkeeping)
	}
	if len(spaces) > 0 {
		words = append(words, strings.Join(spaces, ","))
	}
	if c.Op != Spaces && c.Op != DropSpace && c.Op != Snapshot {
		words = append(words, strconv.Itoa(c.Keys))
	}
	return strings.Join(words, " ")
}

// addSpace keeps c.Spaces sorted and free of duplicates.
func (c *Call) addSpace(space string) {
	if i, found := slices.BinarySearch(c.Spaces, space); !found {
		c.Spaces = slices.Insert(c.Spaces, i, space)
	}
}

func (c Call) onlyBookkeeping() bool {
	if c.Op == Snapshot {
		return true
	}
	return len(c.Spaces) > 0 && !slices.ContainsFunc(c.Spaces, func(space string) bool { return !isBookkeeping(space) })
}

func isBookkeeping(space string) bool { return strings.HasPrefix(space, "$") }

// Calls is a log of calls, in the order in which they began. A call that is
// refused at once, for its context or because the store is closed, is not in it.
type Calls []Call

// Count returns how many of the calls are to op.
func (cs Calls) Count(op Op) int {
	n := 0
	for _, c := range cs {
		if c.Op == op {
			n++
		}
	}
	return n
}

// String gives the form "get users 1; get addresses 3".
func (cs Calls) String() string {
	texts := make([]string, len(cs))
	for i, c := range cs {
		texts[i] = c.String()
	}
	return strings.Join(texts, "; ")
}

// Calls returns the log, without the calls that touch only bookkeeping.
func (s *Store) Calls() Calls { return slices.DeleteFunc(s.AllCalls(), Call.onlyBookkeeping) }

// AllCalls returns the whole log.
func (s *Store) AllCalls() Calls {
	s.mu.Lock()
	defer s.mu.Unlock()
	calls := slices.Clone(s.log)
	for i := range calls {
		calls[i].Spaces = slices.Clone(calls[i].Spaces)
	}
	return calls
}

// ResetCalls empties the log.
func (s *Store) ResetCalls() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log = nil
}
