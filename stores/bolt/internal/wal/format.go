// Package wal is the write-ahead log of a bolt store: a file of numbered commits, each of
// which is on the disk before the next is written. It knows nothing of their contents.
// docs/format-stores.md specifies the bytes.
package wal

import (
	"encoding/binary"
	"hash/crc32"
)

// ID is a random number that ties a log to its store. It is never 0.
type ID uint64

// Position is a place in a log: just after the commit numbered Sequence. Commits count from 1.
type Position struct {
	Log      ID
	Sequence uint64
}

const (
	// blockSize is what frames are aligned to, so that writing one cannot tear another.
	blockSize = 4096
	// minFileSize is the size of a new log. Most of it is a hole.
	minFileSize = 1 << 20

	magic      = "kvmap log 1\n"
	headerSize = 8 + 8 + 8 + 4 + checksumSize
	// A frame ends with its checksum, so one that is cut short is never valid.
	checksumSize = 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// appendChecksum appends the checksum of all of data.
func appendChecksum(data []byte) []byte { return binary.BigEndian.AppendUint32(data, checksum(data)) }

// hasChecksum reports whether data is a result of appendChecksum.
func hasChecksum(data []byte) bool {
	end := len(data) - checksumSize
	return binary.BigEndian.Uint32(data[end:]) == checksum(data[:end])
}

// label returns what the file starts with.
func label(id ID) []byte {
	return appendChecksum(binary.BigEndian.AppendUint64([]byte(magic), uint64(id)))
}

// parseLabel returns 0 unless block starts with an intact label.
func parseLabel(block []byte) ID {
	const size = len(magic) + 8 + checksumSize
	if len(block) < size || string(block[:len(magic)]) != magic || !hasChecksum(block[:size]) {
		return 0
	}
	return ID(binary.BigEndian.Uint64(block[len(magic):]))
}

// header starts a frame. It also proves that every commit with a lower number was synced.
type header struct {
	Position
	offset   int64 // of the frame in the file. It is not stored, but the checksum depends on it.
	fileSize int64 // which was on the disk before the frame was written
	length   int   // of the commit, or 0 for a header that has none
}

// append appends the header to an empty buffer.
func (h header) append(buffer []byte) []byte {
	buffer = binary.BigEndian.AppendUint64(buffer, uint64(h.Log))
	buffer = binary.BigEndian.AppendUint64(buffer, h.Sequence)
	buffer = binary.BigEndian.AppendUint64(buffer, uint64(h.fileSize))
	buffer = binary.BigEndian.AppendUint32(buffer, uint32(h.length))
	return binary.BigEndian.AppendUint32(buffer, headerChecksum(buffer, h.offset))
}

// headerChecksum covers the offset, so that a copy of a log inside a commit is not taken for frames.
func headerChecksum(fields []byte, offset int64) uint32 {
	return checksum(fields) ^ uint32(offset/blockSize)
}

// parseHeader reports whether the block at offset starts with an intact header of the log id.
func parseHeader(block []byte, offset int64, id ID) (header, bool) {
	if len(block) < headerSize || ID(binary.BigEndian.Uint64(block)) != id {
		return header{}, false
	}
	const end = headerSize - checksumSize
	h := header{
		Position: Position{Log: id, Sequence: binary.BigEndian.Uint64(block[8:])},
		offset:   offset,
		fileSize: int64(binary.BigEndian.Uint64(block[16:])),
		length:   int(binary.BigEndian.Uint32(block[24:])),
	}
	return h, binary.BigEndian.Uint32(block[end:]) == headerChecksum(block[:end], offset)
}

// frameSize returns the bytes in the frame of a commit.
func frameSize(length int) int { return headerSize + length + checksumSize }

// paddedSize returns the bytes that a commit takes in the file.
func paddedSize(length int) int { return (frameSize(length) + blockSize - 1) / blockSize * blockSize }
