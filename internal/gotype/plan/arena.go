package plan

import (
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/mem"
)

// A chunk is bounded because one small value that is kept keeps all of it.
const (
	maxChunk       = 2048
	maxStringChunk = 32 // string headers
)

// arena carves a record's strings and small slices out of a few allocations.
// The pieces never overlap, and slices have no room to grow into each other.
type arena struct {
	bytes   []byte // what is left of the chunk, zeroed
	strings []string
	records int // still expected, the current one included
	size    int // of the current document
}

// Expect says that about n records will be decoded, and may share chunks.
func (a *arena) Expect(n int) { a.records = n + 1 }

func (a *arena) begin(size int) {
	a.records = max(a.records-1, 1)
	a.size = size
}

// take returns n zero bytes, aligned to 8 if asked. Chunks are aligned and a
// multiple of 8 long, so aligned pieces come off the end and others off the
// front.
func (a *arena) take(n int, aligned bool) []byte {
	padded := n
	if aligned {
		padded = (n + 7) &^ 7
	}
	if padded > len(a.bytes) {
		if padded > maxChunk/4 {
			return make([]byte, padded)[:n:n]
		}
		a.bytes = make([]byte, (max(padded, min(a.size*min(a.records, maxChunk), maxChunk))+7)&^7)
	}
	var piece []byte
	if aligned {
		a.bytes, piece = a.bytes[:len(a.bytes)-padded], a.bytes[len(a.bytes)-padded:]
	} else {
		piece = a.bytes
		a.bytes = a.bytes[n:]
	}
	return piece[:n:n]
}

func (a *arena) clone(v []byte) []byte {
	if len(v) > maxChunk/4 {
		return append([]byte(nil), v...) // skips zeroing the memory first
	}
	piece := a.take(len(v), false)
	copy(piece, v)
	return piece
}

// one returns a new zero value of n.
func (a *arena) one(n *Node) mem.Pointer {
	if n.flat {
		return mem.Data(a.take(int(n.size), true))
	}
	return mem.New(n.Shape.Go)
}

// many makes the slice at p one of count zero values, and returns the first.
func (a *arena) many(list *Node, p mem.Pointer, count int) mem.Pointer {
	s := mem.As[mem.Slice](p)
	switch elem := list.elem; {
	case count == 0:
		*mem.As[[]struct{}](p) = []struct{}{}
	case elem.flat:
		*s = mem.Slice{Data: mem.Data(a.take(count*int(elem.size), true)), Len: count, Cap: count}
	case elem.kind == shape.String:
		if count > len(a.strings) {
			a.strings = make([]string, max(count, min(count*min(a.records, maxStringChunk), maxStringChunk)))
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
