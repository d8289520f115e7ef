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

// An envelope is a format byte, a checksum of four bytes, and a body. The body is
// the codec's number, the catalog generation as a varint, and the payload.
const (
	formatVersion = 1
	checksumStart = 1
	bodyStart     = 5
	minBodySize   = 2
	// pluginCodec is the codec number of every plugin. The length of the plugin's
	// name follows it, and then the name.
	pluginCodec = 0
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

// Sealer makes and opens the envelopes of one space. The checksum also covers the
// space's name and the key, so a record that turns up anywhere else reads as damaged.
type Sealer struct {
	seed uint32 // the checksum of the space's name
	// protection is nil unless payloads are compressed or encrypted.
	protection *Protection
}

// NewSealer returns the Sealer for a space.
func NewSealer(space string) Sealer {
	return Sealer{seed: crc32.Checksum(append([]byte(space), 0), castagnoli)}
}

func (s Sealer) checksum(key, envelope []byte) uint32 {
	sum := crc32.Update(crc32.Update(s.seed, castagnoli, key), castagnoli, envelope[bodyStart:])
	return sum ^ uint32(envelope[0]&formatFlags)
}

// Append appends the envelope of r, with its payload as it is. An entity's records go through Seal.
func (s Sealer) Append(dst, key []byte, r Record) []byte {
	start := len(dst)
	dst = appendHeader(dst, r)
	dst = append(dst, r.Payload...)
	binary.BigEndian.PutUint32(dst[start+checksumStart:], s.checksum(key, dst[start:]))
	return dst
}

func appendHeader(dst []byte, r Record) []byte {
	dst = append(dst, formatVersion, 0, 0, 0, 0) // the checksum is filled in last
	dst = appendCodec(dst, r.Codec)
	return binary.AppendUvarint(dst, r.Generation)
}

func appendCodec(dst []byte, name string) []byte {
	for number := 1; number < len(builtIn); number++ {
		if builtIn[number] == name {
			return append(dst, byte(number))
		}
	}
	dst = append(dst, pluginCodec, byte(len(name)))
	return append(dst, name...)
}

var errChecksum = errs.New(errs.ErrCorrupt, "the record is damaged: its checksum does not match")

// Open checks an envelope and returns its record. The payload may point into value.
func (s Sealer) Open(key, value []byte) (r Record, err error) {
	if err := s.OpenInto(&r, new(Buffer), key, value); err != nil {
		return Record{}, err
	}
	return r, nil
}

// OpenInto is Open into the caller's record, which saves a scan a copy of each.
func (s Sealer) OpenInto(r *Record, b *Buffer, key, value []byte) error {
	if err := s.parse(r, key, value); err != nil {
		return err
	}
	if s.protection == nil && value[0] == formatVersion {
		return nil
	}
	return s.unprotect(r, b, key, value)
}

// parse checks an envelope, and leaves its payload as it is stored.
func (s Sealer) parse(r *Record, key, value []byte) error {
	if len(value) < bodyStart+minBodySize {
		return errChecksum
	}
	if binary.BigEndian.Uint32(value[checksumStart:]) != s.checksum(key, value) {
		return errChecksum
	}
	return parseHeader(r, value)
}

func parseHeader(r *Record, value []byte) error {
	codec := int(value[bodyStart])
	if value[0]&^formatFlags != formatVersion || codec >= len(builtIn) {
		return errs.New(errs.ErrCorrupt,
			"the record has format %d and codec %d: it is damaged, or from a later kvmap", value[0], codec)
	}
	rest := value[bodyStart+1:]
	r.Codec = builtIn[codec]
	if nameEnd := 1 + int(rest[0]); codec == pluginCodec && nameEnd <= len(rest) {
		r.Codec = string(rest[1:nameEnd])
		rest = rest[nameEnd:]
	}
	generation, n := binary.Uvarint(rest)
	if n <= 0 || r.Codec == "" {
		return errs.New(errs.ErrCorrupt, "the record's envelope is malformed")
	}
	r.Generation = generation
	r.Payload = rest[n:]
	return nil
}
