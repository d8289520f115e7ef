package mem

import "slices"

// Slab holds many short byte strings in few allocations. The slice itself is the chunk
// that is being filled. When that is full a new one is started, and strings in the old
// one stay valid. The zero value is ready for use.
type Slab []byte

// Reserve makes room to append n bytes without moving the chunk.
func (s *Slab) Reserve(n int) {
	const smallest, largest = 512, 64 << 10
	if n > cap(*s)-len(*s) {
		*s = make([]byte, 0, max(n, min(2*cap(*s), largest), smallest))
	}
}

// Clone returns a copy of b in the slab. Appending to the copy does not overwrite others.
func (s *Slab) Clone(b []byte) []byte {
	s.Reserve(len(b))
	start := len(*s)
	*s = append(*s, b...)
	return slices.Clip((*s)[start:])
}
