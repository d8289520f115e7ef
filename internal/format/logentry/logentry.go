// Package logentry encodes the entries of an entity's change log. docs/format.md
// specifies the bytes.
package logentry

import (
	"encoding/binary"
	"hash/crc32"
	"math/rand/v2"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// An entry is the store's random tag, a checksum of four bytes, and a body. The body is
// the kind, the time, the generation, and then the changes.
const (
	checksumStart = stores.LogTagSize
	bodyStart     = checksumStart + 4
	// HeaderSize is the size of an entry without changes.
	HeaderSize = bodyStart + 1 + 8 + 8
)

// Kind says what an entry holds.
type Kind byte

const (
	// Changes is an entry with some or all of one commit's changes.
	Changes Kind = 1
	// Reset is the last entry of a log whose entity's records were replaced.
	Reset Kind = 2
)

// Header is an entry without its changes.
type Header struct {
	Kind Kind
	// Time is in Unix milliseconds, by the writer's clock.
	Time int64
	// Generation is that of the entity's catalog entry at the commit.
	Generation uint64
}

// Begin appends an entry's header to an empty buffer. Changes follow it, and then [Seal].
func Begin(empty []byte, h Header) []byte {
	entry := binary.BigEndian.AppendUint64(empty, rand.Uint64())
	entry = append(entry, 0, 0, 0, 0, byte(h.Kind)) // Seal fills in the checksum
	entry = binary.BigEndian.AppendUint64(entry, uint64(h.Time))
	return binary.BigEndian.AppendUint64(entry, h.Generation)
}

// Seal sets an entry's checksum, and returns the entry.
func Seal(entry []byte) []byte {
	binary.BigEndian.PutUint32(entry[checksumStart:], checksum(entry))
	return entry
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(entry []byte) uint32 {
	return crc32.Update(crc32.Checksum(entry[:checksumStart], castagnoli), castagnoli, entry[bodyStart:])
}

var errDamaged = errs.New(errs.ErrCorrupt, "an entry of the change log is damaged: list the records, and watch from their Position")

// Open checks an entry. The changes may point into it.
func Open(entry []byte) (Header, []Change, error) {
	if len(entry) < HeaderSize || binary.BigEndian.Uint32(entry[checksumStart:]) != checksum(entry) {
		return Header{}, nil, errDamaged
	}
	h := Header{
		Kind:       Kind(entry[bodyStart]),
		Time:       int64(binary.BigEndian.Uint64(entry[bodyStart+1:])),
		Generation: binary.BigEndian.Uint64(entry[bodyStart+9:]),
	}
	if h.Kind != Changes && h.Kind != Reset {
		return Header{}, nil, errs.New(errs.ErrSchema, "the change log has an entry of kind %d: upgrade kvmap", h.Kind)
	}
	var changes []Change
	for r := (changeReader{rest: entry[HeaderSize:]}); len(r.rest) > 0; {
		changes = append(changes, r.change())
		if r.failed {
			return Header{}, nil, errDamaged
		}
	}
	return h, changes, nil
}
