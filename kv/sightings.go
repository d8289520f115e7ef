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

// sightings remembers the latest version of each holder across calls. To forget
// one only delays a takeover.
type sightings struct {
	mu       sync.Mutex
	byHolder map[string]sighting
}

const maxSightings = 4096

// earliest records a sighting, and returns the first that is known of its version.
func (s *sightings) earliest(seen sighting) sighting {
	s.mu.Lock()
	defer s.mu.Unlock()
	known, ok := s.byHolder[seen.holder]
	if ok && known.version == seen.version {
		return known
	}
	if s.byHolder == nil {
		s.byHolder = map[string]sighting{}
	}
	if !ok && len(s.byHolder) == maxSightings {
		for holder := range s.byHolder { // picks one at random
			delete(s.byHolder, holder)
			break
		}
	}
	s.byHolder[seen.holder] = seen
	return seen
}
