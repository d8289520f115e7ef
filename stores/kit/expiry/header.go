// Package expiry is the stored form of expiry for engines that lack it: a header
// on each value, and an index by time. docs/format-stores.md specifies both.
package expiry

import (
	"encoding/binary"
	"time"
)

// The tags differ in every bit, and a time is followed by a parity byte, so a
// flipped bit reads as damage and never as another expiry.
const (
	tagNever = 0x00
	tagTimed = 0xFF

	timedHeader = 1 + 8 + 1
)

// StoredSize returns the length of what Append appends.
func StoredSize(value []byte, expires int64) int {
	if expires == 0 {
		return 1 + len(value)
	}
	return timedHeader + len(value)
}

// Append appends the stored form of a value and its expiry to dst.
func Append(dst, value []byte, expires int64) []byte {
	if expires == 0 {
		return append(append(dst, tagNever), value...)
	}
	dst = binary.BigEndian.AppendUint64(append(dst, tagTimed), uint64(expires))
	return append(append(dst, parity(expires)), value...)
}

// Plain is Split for the common case, small enough to be inlined. It reports
// false unless the value never expires.
func Plain(stored []byte) (value []byte, ok bool) {
	if len(stored) > 0 && stored[0] == tagNever {
		return stored[1:], true
	}
	return nil, false
}

// Split undoes Append. It reports false if the header is damaged.
func Split(stored []byte) (value []byte, expires int64, ok bool) {
	if len(stored) < timedHeader || stored[0] != tagTimed {
		value, ok = Plain(stored)
		return value, 0, ok
	}
	expires = int64(binary.BigEndian.Uint64(stored[1:]))
	return stored[timedHeader:], expires, stored[timedHeader-1] == parity(expires)
}

// parity is not zero for a zero time, so that a zeroed header is damage too.
func parity(t int64) byte {
	t ^= t >> 32
	t ^= t >> 16
	return ^byte(t ^ t>>8)
}

// Clock is the time of one call. The zero value asks the system when it is
// first needed, which for most calls is never.
type Clock int64

// Passed reports whether an entry with this expiry is gone.
func (c *Clock) Passed(expires int64) bool {
	if expires == 0 {
		return false
	}
	if *c == 0 {
		*c = Clock(time.Now().UnixMilli())
	}
	return expires <= int64(*c)
}
