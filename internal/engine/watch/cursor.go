package watch

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"

	"github.com/kvmap/kvmap/internal/errs"
)

// cursor is a place between two changes.
type cursor struct {
	entity string
	// log is the catalog's random ID of the log.
	log string
	// position is the store's. It is before the entry that has the next change.
	position []byte
	// skip counts the changes of that entry which come before the cursor. If there are any,
	// tag is the entry's, since after a restore another entry may have taken its place.
	skip uint64
	tag  []byte
}

const (
	cursorFormat = 1
	checksumSize = 4
)

// The encoding is safe in a URL and in the id of a server-sent event.
var cursorEncoding = base64.RawURLEncoding.Strict()

func (c *cursor) String() string {
	b := append(make([]byte, 0, 128), cursorFormat)
	b = appendPart(b, c.entity)
	b = appendPart(b, c.log)
	b = appendPart(b, c.position)
	b = appendPart(b, c.tag)
	b = binary.AppendUvarint(b, c.skip)
	b = binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b))
	return cursorEncoding.EncodeToString(b)
}

func appendPart[T string | []byte](b []byte, part T) []byte {
	return append(binary.AppendUvarint(b, uint64(len(part))), part...)
}

var errBadCursor = errs.New(errs.ErrInvalid, "the cursor is damaged, or is not from Watch or Position")

func parseCursor(text string) (cursor, error) {
	b, err := cursorEncoding.DecodeString(text)
	if err != nil || len(b) <= checksumSize || b[0] != cursorFormat {
		return cursor{}, errBadCursor
	}
	end := len(b) - checksumSize
	if binary.BigEndian.Uint32(b[end:]) != crc32.ChecksumIEEE(b[:end]) {
		return cursor{}, errBadCursor
	}
	rest := b[1:end]
	var parts [4][]byte
	for i := range parts {
		size, n := binary.Uvarint(rest)
		if n <= 0 || size > uint64(len(rest)-n) {
			return cursor{}, errBadCursor
		}
		parts[i] = rest[n:][:size]
		rest = rest[n:][size:]
	}
	skip, n := binary.Uvarint(rest)
	if n <= 0 || n != len(rest) {
		return cursor{}, errBadCursor
	}
	return cursor{entity: string(parts[0]), log: string(parts[1]), position: parts[2], tag: parts[3], skip: skip}, nil
}
