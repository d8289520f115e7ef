package doc

import (
	"bytes"
	"encoding/binary"
	"time"

	"github.com/tinylib/msgp/msgp"
)

// The functions here read values whose first byte gives their size, as it does for
// most field names and many values. They must stay small, so that most are
// inlined, which msgp's are not. For any other value, the caller falls back on msgp.

// In msgpack, a string of up to 31 bytes starts with the bits 101 and its length.
const (
	fixstr     = 0xa0
	fixstrMask = 0xe0
)

// A map or a list of up to 15 items starts with four bits and its length.
const (
	fixmap        = 0x80
	fixarray      = 0x90
	fixLengthMask = 0x0f
)

// shortHeader reads the length of a fixmap or a fixarray, if b begins with one and has at
// least a byte for each item.
func shortHeader(b []byte, kind byte) (n int, ok bool) {
	if len(b) == 0 || b[0]&^fixLengthMask != kind {
		return 0, false
	}
	n = int(b[0] & fixLengthMask)
	return n, n < len(b)
}

// ShortString reads a string of up to 31 bytes, if b begins with one.
func ShortString(b []byte) (s, rest []byte, ok bool) {
	if len(b) > 0 && b[0]&fixstrMask == fixstr {
		if end := 1 + int(b[0]&^fixstrMask); end <= len(b) {
			return b[1:end], b[end:], true
		}
	}
	return nil, b, false
}

// timestamp64Size is that of msgpack's usual timestamp: two bytes that say what it is, 30
// bits of nanoseconds and 34 bits of seconds.
const timestamp64Size = 10

// timestamp64 reads such a timestamp, if b begins with a valid one.
func timestamp64(b []byte) (t time.Time, ok bool) {
	const fixext8, timestampType, secondsBits = 0xd7, 0xff, 34
	if len(b) < timestamp64Size || b[0] != fixext8 || b[1] != timestampType {
		return time.Time{}, false
	}
	bits := binary.BigEndian.Uint64(b[2:])
	nanoseconds := int64(bits >> secondsBits)
	return time.Unix(int64(bits&(1<<secondsBits-1)), nanoseconds).UTC(), nanoseconds < int64(time.Second)
}

// fixedSizes gives the size of a value by its first byte, or 0 if that byte does
// not determine it.
//
// The table is worked out by having msgp skip each first byte with two bodies. The
// size is fixed if it can skip both: 0xc1 is no valid value, and as a length it
// runs past the end.
var fixedSizes = func() (sizes [256]uint8) {
	const bodySize = 64
	for first := range sizes {
		zeros := append([]byte{byte(first)}, make([]byte, bodySize)...)
		rest, err := msgp.Skip(zeros)
		if err != nil {
			continue
		}
		garbage := append([]byte{byte(first)}, bytes.Repeat([]byte{0xc1}, bodySize)...)
		if _, err := msgp.Skip(garbage); err != nil {
			continue
		}
		sizes[first] = uint8(len(zeros) - len(rest))
	}
	return sizes
}()

// fixedSize returns the size of the value at an offset in b. It returns 0 if the first
// byte does not determine it, or if b is too short to hold it.
func fixedSize(b []byte, at int) int {
	if at >= len(b) || int(fixedSizes[b[at]]) > len(b)-at {
		return 0
	}
	return int(fixedSizes[b[at]])
}
