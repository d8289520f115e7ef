package logentry

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// Change is a record before and after a commit. Both are sealed, and empty where there is none.
type Change struct{ Key, Old, New []byte }

// An update usually leaves most of a record as it was, so Old is stored without the bytes at
// its start and its end that New has too. The first headSize are always stored, since they
// have the envelope's checksum.
const headSize = 5

// MaxSize returns the most bytes that the change can take in an entry.
func (c *Change) MaxSize() int {
	const noneShared = 2 // a count that takes more than a byte saves more than that
	return sizeOf(c.Key) + sizeOf(c.New) + sizeOf(c.Old) + noneShared
}

func sizeOf(b []byte) int { return (bits.Len(uint(len(b))|1)+6)/7 + len(b) }

// AppendTo adds the change to an entry that is not sealed yet.
func (c *Change) AppendTo(entry []byte) []byte {
	entry = appendPart(entry, c.Key)
	entry = appendPart(entry, c.New)
	if len(c.Old) < headSize || len(c.New) < headSize {
		return appendPart(entry, c.Old)
	}
	prefix := sharedPrefix(c.Old[headSize:], c.New[headSize:])
	rest := c.Old[headSize+prefix:]
	suffix := sharedSuffix(rest, c.New[headSize+prefix:])
	entry = binary.AppendUvarint(entry, uint64(len(c.Old)-prefix-suffix))
	entry = append(entry, c.Old[:headSize]...)
	entry = append(entry, rest[:len(rest)-suffix]...)
	entry = binary.AppendUvarint(entry, uint64(prefix))
	return binary.AppendUvarint(entry, uint64(suffix))
}

func appendPart(entry, part []byte) []byte {
	return append(binary.AppendUvarint(entry, uint64(len(part))), part...)
}

const wordSize = 8

func sharedPrefix(a, b []byte) (n int) {
	most := min(len(a), len(b))
	for n+wordSize <= most && [wordSize]byte(a[n:]) == [wordSize]byte(b[n:]) {
		n += wordSize
	}
	for n < most && a[n] == b[n] {
		n++
	}
	return n
}

func sharedSuffix(a, b []byte) (n int) {
	most := min(len(a), len(b))
	for n+wordSize <= most && [wordSize]byte(a[len(a)-n-wordSize:]) == [wordSize]byte(b[len(b)-n-wordSize:]) {
		n += wordSize
	}
	for n < most && a[len(a)-n-1] == b[len(b)-n-1] {
		n++
	}
	return n
}

// changeReader reads the changes of an entry. Once it has failed, its results mean nothing.
type changeReader struct {
	rest   []byte
	failed bool
}

func (r *changeReader) change() (c Change) {
	c.Key = r.part()
	c.New = r.part()
	c.Old = r.part()
	if len(c.Old) < headSize || len(c.New) < headSize {
		return c
	}
	body := c.New[headSize:]
	prefix := r.count(len(body))
	suffix := r.count(len(body) - prefix)
	c.Old = slices.Concat(c.Old[:headSize], body[:prefix], c.Old[headSize:], body[len(body)-suffix:])
	return c
}

func (r *changeReader) part() []byte {
	size := r.count(len(r.rest))
	if size > len(r.rest) {
		r.failed = true
		return nil
	}
	part := r.rest[:size:size]
	r.rest = r.rest[size:]
	return part
}

// count reads a number that must not be above most.
func (r *changeReader) count(most int) int {
	value, n := binary.Uvarint(r.rest)
	if n <= 0 || value > uint64(most) {
		r.failed = true
		return 0
	}
	r.rest = r.rest[n:]
	return int(value)
}
