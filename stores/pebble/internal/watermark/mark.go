package watermark

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
)

// mark says that the first size bytes of a file are on the disk.
type mark struct {
	name string
	size int64
	sum  uint32 // the CRC-32C of those bytes
}

// slotSize is the room for a mark. docs/format-stores.md specifies the bytes.
const slotSize = 64

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// offset returns where m's slot is in the file of marks.
func (m mark) offset() int64 {
	if isLog(m.name) {
		return 0
	}
	return slotSize
}

func (m mark) encode(slot *[slotSize]byte) {
	clear(slot[:])
	binary.BigEndian.PutUint64(slot[4:], uint64(m.size))
	binary.BigEndian.PutUint32(slot[12:], m.sum)
	copy(slot[16:], m.name)
	binary.BigEndian.PutUint32(slot[:], crc32.Checksum(slot[4:], castagnoli))
}

// decode reports false for a slot that is torn, or was never written.
func decode(slot []byte) (m mark, ok bool) {
	if len(slot) < slotSize || binary.BigEndian.Uint32(slot) != crc32.Checksum(slot[4:], castagnoli) {
		return mark{}, false
	}
	return mark{
		size: int64(binary.BigEndian.Uint64(slot[4:])),
		sum:  binary.BigEndian.Uint32(slot[12:]),
		name: string(bytes.TrimRight(slot[16:], "\x00")),
	}, true
}
