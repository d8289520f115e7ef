package adminclient

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"sync"

	"github.com/kvmap/kvmap/stores"
)

// rangeChecks lets one stamp stand for a scan of several pages, each of which has a stamp of
// its own in the program's store. The last page may reach past where the scan stopped, so its
// check can fail needlessly, but never holds wrongly. The zero value is ready to use.
type rangeChecks struct {
	mu      sync.Mutex
	byStamp map[stores.Stamp][]stores.Check
}

// add returns the stamp that stands for the checks of some pages.
func (rc *rangeChecks) add(pages []stores.Check) stores.Stamp {
	if len(pages) == 0 {
		return stores.Stamp{}
	}
	digest := sha256.New()
	kept := make([]stores.Check, len(pages))
	for i, c := range pages {
		fmt.Fprintf(digest, "%q %q %q %t %x\n", c.Space, c.Key, c.End, c.Reverse, c.Stamp)
		c.Key = bytes.Clone(c.Key) // the bounds may be the caller's
		c.End = bytes.Clone(c.End)
		kept[i] = c
	}
	stamp := stores.Stamp(digest.Sum(nil))

	rc.mu.Lock()
	defer rc.mu.Unlock()
	if rc.byStamp == nil {
		rc.byStamp = map[stores.Stamp][]stores.Check{}
	}
	rc.byStamp[stamp] = kept
	return stamp
}

// expand replaces each check of a range by those of its pages. origins has the index that each came from.
func (rc *rangeChecks) expand(checks []stores.Check) (expanded []stores.Check, origins []int) {
	rc.mu.Lock()
	defer rc.mu.Unlock()
	for i, c := range checks {
		parts, known := rc.byStamp[c.Stamp]
		if c.Kind != stores.RangeUnchanged || !known {
			parts = []stores.Check{c}
		}
		for _, part := range parts {
			expanded = append(expanded, part)
			origins = append(origins, i)
		}
	}
	return expanded, origins
}
