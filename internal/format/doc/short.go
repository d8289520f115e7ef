package doc

import (
	"bytes"

	"github.com/tinylib/msgp/msgp"
)

// These read the values whose first byte gives their size, which most names and
// many values are. They are small enough to be inlined, where msgp's functions
// cost a call each. A caller falls back on those for all other values.

const fixstr, fixstrMask = 0xa0, 0xe0

// ShortString reads a string of up to 31 bytes, if b begins with one.
func ShortString(b []byte) (s, rest []byte, ok bool) {
	if len(b) > 0 && b[0]&fixstrMask == fixstr {
		if end := 1 + int(b[0]&^fixstrMask); end <= len(b) {
			return b[1:end], b[end:], true
		}
	}
	return nil, b, false
}

// plainSizes has the size of a value by its first byte, or 0 where that varies.
// It asks msgp, with two different bodies after each byte.
var plainSizes = func() (sizes [256]uint8) {
	const room = 64
	for lead := range sizes {
		zeros, zerosErr := msgp.Skip(append([]byte{byte(lead)}, make([]byte, room)...))
		_, otherErr := msgp.Skip(append([]byte{byte(lead)}, bytes.Repeat([]byte{0xc1}, room)...)) // a long length, and no value
		if zerosErr == nil && otherErr == nil {
			sizes[lead] = uint8(1 + room - len(zeros))
		}
	}
	return sizes
}()

// plainSize returns the size of the first value in b, or 0 if it takes more to tell.
func plainSize(b []byte) int {
	if len(b) == 0 || int(plainSizes[b[0]]) > len(b) {
		return 0
	}
	return int(plainSizes[b[0]])
}
