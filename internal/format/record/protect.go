package record

import (
	"encoding/binary"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/crypt"
	"github.com/kvmap/kvmap/internal/format/doc"
)

// The format byte is formatVersion plus these flags.
const (
	compressedFlag = 0x10
	encryptedFlag  = 0x20
	formatFlags    = compressedFlag | encryptedFlag
)

// minCompressed is the size below which compression is not worth trying.
const minCompressed = 64

// Protection says what is done to the payloads of an entity.
type Protection struct {
	Compress bool
	// An encrypted entity has a Cipher, or else Locked says why not.
	Cipher *crypt.Cipher
	Locked error
}

// With returns a Sealer that protects payloads.
func (s Sealer) With(p Protection) Sealer {
	if p != (Protection{}) {
		s.protection = &p
	}
	return s
}

// Seal is Append for a Sealer that may compress and encrypt.
func (s Sealer) Seal(dst, key []byte, r Record) ([]byte, error) {
	p := s.protection
	if p == nil {
		return s.Append(dst, key, r), nil
	}
	if p.Locked != nil {
		return nil, p.Locked
	}
	start := len(dst)
	dst = appendHeader(dst, r)
	boxStart := len(dst)
	if p.Cipher != nil {
		dst[start] |= encryptedFlag
		dst = append(dst, make([]byte, crypt.HeaderSize)...)
	}
	compressed := false
	if p.Compress {
		dst, compressed = appendCompressed(dst, r.Payload)
	}
	if compressed {
		dst[start] |= compressedFlag
	} else {
		dst = append(dst, r.Payload...)
	}
	if p.Cipher != nil {
		dst = append(dst, make([]byte, crypt.Overhead-crypt.HeaderSize)...)
		end := len(dst)
		dst = appendBound(dst, dst[start:boxStart], key)
		p.Cipher.Seal(dst[boxStart:end], dst[end:])
		dst = dst[:end]
	}
	binary.BigEndian.PutUint32(dst[start+checksumStart:], s.checksum(key, dst[start:]))
	return dst, nil
}

// appendBound appends what is authenticated with a payload: its header without the checksum, and its key.
func appendBound(dst, header, key []byte) []byte {
	dst = append(dst, header[0])
	dst = append(dst, header[bodyStart:]...)
	return append(dst, key...)
}

// appendCompressed appends a Snappy block, unless that saves no space.
func appendCompressed(dst, payload []byte) (_ []byte, ok bool) {
	if len(payload) < minCompressed || len(payload) > doc.MaxSize {
		return dst, false
	}
	dst = slices.Grow(dst, s2.MaxEncodedLen(len(payload)))
	block := s2.EncodeSnappyBetter(dst[len(dst):cap(dst)], payload)
	if len(block) >= len(payload) {
		return dst, false
	}
	return append(dst, block...), true
}

// Buffer supplies the memory of decrypted and decompressed payloads. It hands out no byte
// twice, so a payload stays valid for as long as anything refers to it.
type Buffer struct {
	free      []byte
	chunkSize int
}

const maxChunkSize = 16 << 10

// take returns n bytes for good, and spare ones that the next call may reuse.
func (b *Buffer) take(n, spare int) (kept, scratch []byte) {
	free := b.free
	switch size := n + spare; {
	case size > maxChunkSize:
		free = make([]byte, size)
		return free[:n:n], free[n:]
	case size > len(free):
		b.chunkSize = min(max(size, 2*b.chunkSize), maxChunkSize)
		free = make([]byte, b.chunkSize)
	}
	b.free = free[n:]
	return free[:n:n], b.free
}

var (
	errInClear   = errs.New(errs.ErrCorrupt, "the record is in clear, and its entity is encrypted: it was not written by kvmap")
	errEncrypted = errs.New(errs.ErrSchema, "the record is encrypted, and its entity was not when this program read the catalog")
	errBlock     = errs.New(errs.ErrCorrupt, "the record is damaged: it does not decompress")
)

// unprotect decrypts and decompresses the payload of r, which was parsed from value.
func (s Sealer) unprotect(r *Record, b *Buffer, key, value []byte) (err error) {
	var p Protection
	if s.protection != nil {
		p = *s.protection
	}
	switch encrypted := value[0]&encryptedFlag != 0; {
	case p.Locked != nil:
		return p.Locked
	case encrypted && p.Cipher == nil:
		return errEncrypted
	case encrypted:
		header := value[:len(value)-len(r.Payload)]
		plain, scratch := b.take(max(len(r.Payload)-crypt.Overhead, 0), len(header)+len(key))
		if r.Payload, err = p.Cipher.Open(plain[:0], r.Payload, appendBound(scratch[:0], header, key)); err != nil {
			return err
		}
	case p.Cipher != nil:
		return errInClear
	}
	if value[0]&compressedFlag != 0 {
		r.Payload, err = decompress(b, r.Payload)
	}
	return err
}

func decompress(b *Buffer, block []byte) ([]byte, error) {
	size, err := s2.DecodedLen(block)
	if err != nil {
		return nil, errBlock
	}
	if size > doc.MaxSize {
		return nil, errs.New(errs.ErrCorrupt, "the record would decompress to %d bytes, and the limit is %d MiB", size, doc.MaxSize>>20)
	}
	payload, _ := b.take(size, 0)
	if payload, err = s2.Decode(payload, block); err != nil {
		return nil, errBlock
	}
	return payload, nil
}

// Check checks an envelope's checksum and header, which takes no keys.
func (s Sealer) Check(key, value []byte) error { return s.parse(new(Record), key, value) }

// KeyID returns the ID of the key that an envelope is encrypted under, if it has one.
func KeyID(value []byte) (id crypt.KeyID, ok bool) {
	var r Record
	if len(value) < bodyStart+minBodySize || value[0]&encryptedFlag == 0 {
		return id, false
	}
	if parseHeader(&r, value) != nil || len(r.Payload) < crypt.Overhead {
		return id, false
	}
	return crypt.KeyID(r.Payload), true
}
