package mem

import "slices"

// Slab holds many short byte strings in few allocations. Its bytes are the chunk
// that is being filled; those in earlier chunks stay valid.
type Slab []byte

// Reserve makes room to append n bytes without moving the chunk.
func (s *Slab) Reserve(n int) {
	const smallest, largest = 512, 64 << 10
	if n > cap(*s)-len(*s) {
		*s = make([]byte, 0, max(n, min(2*cap(*s), largest), smallest))
	}
}

// Clone returns a copy of b.
func (s *Slab) Clone(b []byte) []byte {
	s.Reserve(len(b))
	start := len(*s)
	*s = append(*s, b...)
	return slices.Clip((*s)[start:])
}
