package lock

import (
	"sync"
	"time"
)

// observation says that a lock's record already had some version at some time. No
// version comes twice, so a record that still has it was not renewed since.
type observation struct {
	holder  string
	version int64
	since   time.Time
}

// observations remembers the latest version of each lock across calls of Lock and
// TryLock. It is safe to forget one: that only delays a takeover.
type observations struct {
	mu     sync.Mutex
	byName map[string]observation
}

const maxObservations = 4096

// earliest records an observation, and returns the first that was made of its version.
func (s *observations) earliest(name string, seen observation) observation {
	s.mu.Lock()
	defer s.mu.Unlock()
	known, ok := s.byName[name]
	if ok && known.holder == seen.holder && known.version == seen.version {
		return known
	}
	if s.byName == nil {
		s.byName = map[string]observation{}
	}
	if !ok && len(s.byName) == maxObservations {
		for other := range s.byName { // evicts one at random
			delete(s.byName, other)
			break
		}
	}
	s.byName[name] = seen
	return seen
}
