package stores

import (
	"bytes"
	"slices"
)

// Range asks Scan or Count for the keys from Start up to, but not including,
// End. An empty bound is open. A bound may be longer than any key.
type Range struct {
	Space      string
	Start, End []byte
	// Resume continues an earlier scan of the same range, from Scanned.Resume.
	Resume []byte
	// Limit is the most entries to visit, or 0 for all. A store that is not
	// ordered takes it as a hint, and may visit more or fewer.
	Limit   int
	Reverse bool
	// Stamp asks for the stamp of the part that the scan covers.
	Stamp bool
	// AtOnce asks Count, on a store with CountsAtOnce, to count at one moment or else return [ErrNoSnapshots].
	AtOnce bool
}

// Scanned says how far the scan of one range went.
type Scanned struct {
	// Resume is nil if the scan reached the end of the range. If Limit or the
	// visit stopped it, Resume is where to go on, though nothing may be left.
	// On an ordered store it is the last key visited. The caller owns it.
	Resume []byte
	// Stamp is set if the range asked for it, and belongs to Range.Covered.
	Stamp Stamp
}

// Bounds returns Start and End, narrowed to what is left after Resume. It is
// for ordered stores.
func (r *Range) Bounds() (start, end []byte) {
	switch {
	case r.Resume == nil:
		return r.Start, r.End
	case r.Reverse:
		return r.Start, r.Resume
	}
	return successor(r.Resume), r.End
}

// Covered returns the check that the part of r which a scan went over is
// unchanged.
func (r *Range) Covered(s Scanned) Check {
	start, end := r.Bounds()
	if s.Resume != nil {
		if r.Reverse {
			start = s.Resume
		} else {
			end = successor(s.Resume)
		}
	}
	return Check{Kind: RangeUnchanged, Space: r.Space, Key: start, End: end, Reverse: r.Reverse, Stamp: s.Stamp}
}

// Within reports whether key is in the range from start up to, but not including, end.
// An empty bound is open.
func Within(key, start, end []byte) bool {
	return bytes.Compare(key, start) >= 0 && (len(end) == 0 || bytes.Compare(key, end) < 0)
}

// successor returns the first key after key.
func successor(key []byte) []byte { return append(slices.Clip(key), 0) }
