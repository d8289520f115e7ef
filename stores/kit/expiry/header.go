// Package expiry gives entries an expiry on an engine that has none of its own.
//
// The contract has two demands. An expired entry is absent to every read and check at
// once, and it is deleted from the engine soon after. A driver meets them like this:
//
//   - Commit stores each value behind a header, with [Append].
//   - Each read takes the header off with [Split], and asks a [Clock] whether the expiry has
//     passed. So reads are right however late the entry is deleted.
//   - A background task, the sweep, deletes expired entries and reports its outcome to a
//     [SweepLog]. It must not delete an entry that was written again after the sweep read it.
//
// An expiry is a Unix time in milliseconds, or 0 for never, as in stores.Entry.
//
// # The header
//
// A value that never expires follows the byte 00. Any other follows the byte FF, the
// expiry (8 bytes, big-endian) and a parity byte. This form is stable, so a driver may
// keep it on disk.
package expiry

import "encoding/binary"

// The tags differ in every bit, and a time is followed by a parity byte, so a
// flipped bit reads as damage and never as another expiry.
const (
	tagNever = 0x00
	tagTimed = 0xFF

	timedHeader = 1 + 8 + 1 // the tag, the time and the parity
)

// StoredSize returns the length of what [Append] appends.
func StoredSize(value []byte, expires int64) int {
	if expires == 0 {
		return 1 + len(value)
	}
	return timedHeader + len(value)
}

// Append appends the stored form of a value and its expiry to dst.
func Append(dst, value []byte, expires int64) []byte {
	if expires == 0 {
		dst = append(dst, tagNever)
		return append(dst, value...)
	}
	dst = append(dst, tagTimed)
	dst = binary.BigEndian.AppendUint64(dst, uint64(expires))
	dst = append(dst, parity(expires))
	return append(dst, value...)
}

// Split undoes [Append]. The value is a part of stored, and not a copy. It reports
// false if the header is damaged, for which a driver returns stores.ErrCorrupt.
func Split(stored []byte) (value []byte, expires int64, ok bool) {
	if len(stored) > 0 && stored[0] == tagNever {
		return stored[1:], 0, true
	}
	if len(stored) < timedHeader || stored[0] != tagTimed {
		return nil, 0, false
	}
	expires = int64(binary.BigEndian.Uint64(stored[1:]))
	return stored[timedHeader:], expires, stored[timedHeader-1] == parity(expires)
}

// parity is the complement of the XOR of a time's bytes. The complement makes a header
// whose time and parity were zeroed count as damage too.
func parity(t int64) byte {
	t ^= t >> 32
	t ^= t >> 16
	t ^= t >> 8
	return ^byte(t)
}
