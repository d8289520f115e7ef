// Package record wraps a payload in the envelope that is stored under a key.
// docs/format.md specifies the bytes.
package record

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/kvmap/kvmap/internal/errs"
)

// The names of the built-in codecs.
const (
	Msgpack  = "msgpack"
	JSON     = "json"
	Protobuf = "protobuf"
)

// BuiltIn reports whether a codec's payloads can be read without a Go type.
func BuiltIn(codec string) bool { return codec == Msgpack || codec == JSON || codec == Protobuf }

const (
	format = 1
	// The checksum follows the format byte, and covers all that follows itself.
	checked = 5
	// plugin is the codec number that is followed by the codec's name.
	plugin = 0
)

// builtIn is indexed by the codec's number in the envelope.
var builtIn = [...]string{1: Msgpack, 2: JSON, 3: Protobuf}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Record is an opened envelope.
type Record struct {
	Codec string
	// Generation is that of the entity's catalog entry when it was written.
	Generation uint64
	Payload    []byte
}

// Sealer makes and opens the envelopes of one space. Checksums cover the space
// and the key, so that a record is not believed in any other place.
type Sealer struct{ seed uint32 }

// NewSealer returns the Sealer for a space.
func NewSealer(space string) Sealer {
	return Sealer{crc32.Checksum(append([]byte(space), 0), castagnoli)}
}

func (s Sealer) checksum(key, body []byte) uint32 {
	return crc32.Update(crc32.Update(s.seed, castagnoli, key), castagnoli, body)
}

// Append appends the envelope of r.
func (s Sealer) Append(dst, key []byte, r Record) []byte {
	start := len(dst)
	dst = appendCodec(append(dst, format, 0, 0, 0, 0), r.Codec)
	dst = append(binary.AppendUvarint(dst, r.Generation), r.Payload...)
	binary.BigEndian.PutUint32(dst[start+1:], s.checksum(key, dst[start+checked:]))
	return dst
}

func appendCodec(dst []byte, name string) []byte {
	for number := 1; number < len(builtIn); number++ {
		if builtIn[number] == name {
			return append(dst, byte(number))
		}
	}
	return append(append(dst, plugin, byte(len(name))), name...)
}

var errChecksum = errs.New(errs.ErrCorrupt, "the record is damaged: its checksum does not match")

// Open checks an envelope. The payload points into value.
func (s Sealer) Open(key, value []byte) (r Record, err error) {
	if len(value) < checked+2 || binary.BigEndian.Uint32(value[1:]) != s.checksum(key, value[checked:]) {
		return r, errChecksum
	}
	number := int(value[checked])
	rest := value[checked+1:]
	switch {
	case value[0] != format || number >= len(builtIn):
		return r, errs.New(errs.ErrCorrupt, "the record has format %d and codec %d: it is damaged, or from a later kvmap", value[0], number)
	case number != plugin:
		r.Codec = builtIn[number]
	case int(rest[0]) < len(rest):
		end := 1 + int(rest[0])
		r.Codec = string(rest[1:end])
		rest = rest[end:]
	}
	generation, n := binary.Uvarint(rest)
	if n <= 0 || r.Codec == "" {
		return Record{}, errs.New(errs.ErrCorrupt, "the record's envelope is malformed")
	}
	r.Generation = generation
	r.Payload = rest[n:]
	return r, nil
}
