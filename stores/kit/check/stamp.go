package check

import (
	"encoding/binary"
	"hash/maphash"

	"github.com/kvmap/kvmap/stores"
)

// Stamps never leave the process, so the seeds can be secret and nobody can
// craft two values with one stamp.
var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

// Stamp returns the digest of an entry's key, value and expiry.
func Stamp(e *stores.Entry) stores.Stamp {
	var s stores.Stamp
	Include(&s, e)
	return s
}

// Include adds an entry to the stamp of a range, which starts at zero. The
// order of the entries does not matter, so a range that was scanned backwards
// can be checked forwards.
func Include(s *stores.Stamp, e *stores.Entry) {
	// Each half of the stamp is the sum of the entries' hashes under one seed.
	for i, seed := range seeds {
		parts := [3]uint64{maphash.Bytes(seed, e.Key), maphash.Bytes(seed, e.Value), uint64(e.Expires)}
		half := s[8*i:]
		binary.LittleEndian.PutUint64(half, binary.LittleEndian.Uint64(half)+maphash.Comparable(seed, parts))
	}
}
