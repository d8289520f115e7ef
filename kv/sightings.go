package kv

import (
	"sync"
	"time"
)

// sighting says that a holder had written a version of its record by some time.
// No version comes twice, so a record that still has it was not renewed since.
type sighting struct {
	holder  string
	version int64
	since   time.Time
}

// sightings remembers the latest version of each lock across calls. To forget
// one only delays a takeover.
type sightings struct {
	mu     sync.Mutex
	byName map[string]sighting
}

const maxSightings = 4096

// earliest records a sighting, and returns the first that is known of its version.
func (s *sightings) earliest(name string, seen sighting) sighting {
	s.mu.Lock()
	defer s.mu.Unlock()
	known, ok := s.byName[name]
	if ok && known.holder == seen.holder && known.version == seen.version {
		return known
	}
	if s.byName == nil {
		s.byName = map[string]sighting{}
	}
	if !ok && len(s.byName) == maxSightings {
		for other := range s.byName { // picks one at random
			delete(s.byName, other)
			break
		}
	}
	s.byName[name] = seen
	return seen
}
