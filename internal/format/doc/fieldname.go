package doc

import (
	"encoding/binary"

	"github.com/tinylib/msgp/msgp"
)

// FieldName is the encoded name of a struct's field. Fields nearly always come in the
// order that they are declared in, so a reader knows which name to expect, and comparing
// with that is faster than parsing what it finds.
type FieldName struct {
	encoded string
	// word is the first 8 bytes of encoded as a little-endian number, and mask has the
	// bits of those that it has.
	word, mask uint64
}

// NewFieldName encodes a stored name.
func NewFieldName(name string) FieldName {
	n := FieldName{encoded: string(msgp.AppendString(nil, name))}
	var word [8]byte
	used := copy(word[:], n.encoded)
	n.word = binary.LittleEndian.Uint64(word[:])
	n.mask = ^uint64(0) >> (64 - 8*used)
	return n
}

// Len returns the number of bytes in the encoded name.
func (n *FieldName) Len() int { return len(n.encoded) }

// IsAt reports whether b has the name at an offset. Most names take one comparison.
func (n *FieldName) IsAt(b []byte, at int) bool {
	if len(n.encoded) <= 8 && at+8 <= len(b) {
		return binary.LittleEndian.Uint64(b[at:at+8:at+8])&n.mask == n.word
	}
	end := at + len(n.encoded)
	return end <= len(b) && string(b[at:end]) == n.encoded
}
