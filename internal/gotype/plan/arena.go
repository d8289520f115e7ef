package plan

import (
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/mem"
)

// Chunks are small, because one value that the application keeps makes its whole chunk
// unavailable to the garbage collector.
const (
	maxChunk       = 2048         // bytes
	maxPiece       = maxChunk / 4 // a larger value does not start a new chunk
	maxStringChunk = 32           // string headers
)

// arena cuts the strings and small slices of records out of shared chunks, which saves
// most of a read's allocations. The pieces never overlap, and a slice has no spare
// capacity, so appending to it cannot touch its neighbour.
type arena struct {
	bytes   []byte   // the unused part of the current chunk, all zero
	strings []string // the same, for the elements of []string values
	records int      // how many are still expected, the current one included
	size    int      // of the current document
}

// Expect says that about n records will be decoded, and may share chunks.
func (a *arena) Expect(n int) { a.records = n + 1 }

// begin is called before each document, with its size.
func (a *arena) begin(size int) {
	a.records = max(a.records-1, 1)
	a.size = size
}

// startChunk replaces the chunk with one of at least n bytes, sized for the records still to come.
func (a *arena) startChunk(n int) {
	expected := min(a.size*min(a.records, maxChunk), maxChunk) // the inner min prevents overflow
	a.bytes = make([]byte, roundUpTo8(max(n, expected)))
}

// take returns n zero bytes, aligned to 8. A chunk is aligned, and its length is a multiple
// of 8. These pieces come off its end, which so stays aligned, and those of clone off its front.
func (a *arena) take(n int) []byte {
	padded := roundUpTo8(n)
	if padded > len(a.bytes) {
		if padded > maxPiece {
			return make([]byte, padded)[:n:n]
		}
		a.startChunk(padded)
	}
	start := len(a.bytes) - padded
	piece := a.bytes[start:]
	a.bytes = a.bytes[:start]
	return piece[:n:n]
}

func roundUpTo8(n int) int { return (n + 7) &^ 7 }

// clone returns a copy of v, which is cut from a chunk unless it is large.
func (a *arena) clone(v []byte) []byte {
	if len(v) > maxPiece {
		return append([]byte(nil), v...) // skips zeroing the memory first
	}
	if len(v) > len(a.bytes) {
		a.startChunk(len(v))
	}
	piece := a.bytes[:len(v):len(v)]
	a.bytes = a.bytes[len(v):]
	copy(piece, v)
	return piece
}

// newValue returns a new zero value of n's type. A value with pointers in it cannot
// live in a chunk of bytes, where the garbage collector would not see them.
func (a *arena) newValue(n *Node) mem.Pointer {
	if n.pointerFree {
		return mem.Data(a.take(int(n.size)))
	}
	return mem.New(n.Shape.Go)
}

// makeSlice sets the slice at p to count zero values, and returns the address of the first.
func (a *arena) makeSlice(list *Node, p mem.Pointer, count int) mem.Pointer {
	s := mem.As[mem.Slice](p)
	switch elem := list.elem; {
	case count == 0:
		*mem.As[[]struct{}](p) = []struct{}{} // empty and not nil, whatever the element type
	case elem.pointerFree:
		*s = mem.Slice{Data: mem.Data(a.take(count * int(elem.size))), Len: count, Cap: count}
	case elem.kind == shape.String:
		if count > len(a.strings) {
			expected := min(count*min(a.records, maxStringChunk), maxStringChunk)
			a.strings = make([]string, max(count, expected))
		}
		*mem.As[[]string](p) = a.strings[:count:count]
		a.strings = a.strings[count:]
	default:
		*s = mem.Slice{}
		mem.Value(list.Shape.Go, p).Grow(count)
		s.Len = count
	}
	return s.Data
}
