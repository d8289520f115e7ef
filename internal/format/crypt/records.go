package crypt

import (
	"crypto/cipher"
	"crypto/rand"
	"sync/atomic"

	"github.com/kvmap/kvmap/internal/errs"
)

// An encrypted payload is a key's ID, a run's salt, a nonce, the ciphertext and its tag.
const (
	runSaltSize = 12
	runNameSize = idSize + runSaltSize
	// HeaderSize is how many bytes come before the ciphertext.
	HeaderSize = runNameSize + nonceSize
	// Overhead is how many bytes encryption adds.
	Overhead = HeaderSize + tagSize
	// maxRunLength keeps the chance that a run repeats a random nonce below 2⁻⁴⁸.
	maxRunLength = 1 << 24
)

// run is a series of writes under one AES key, which comes from a random salt.
type run struct {
	name   [runNameSize]byte
	gcm    cipher.AEAD
	writes atomic.Int64
}

// newRun takes the name of a run under a key that c has.
func (c *Cipher) newRun(name [runNameSize]byte) *run {
	r := &run{name: name}
	r.gcm = newGCM(derive(c.recordKeys[KeyID(name[:idSize])], r.name[idSize:], "kvmap run"))
	return r
}

func (c *Cipher) runForWrite() *run {
	if r := c.writing.Load(); r != nil && r.writes.Add(1) < maxRunLength {
		return r
	}
	r := c.newRun([runNameSize]byte(append(c.write[:], random(runSaltSize)...)))
	c.writing.Store(r)
	return r
}

func (c *Cipher) runForRead(name [runNameSize]byte) (*run, error) {
	slot := &c.runs[name[idSize]]
	if r := slot.Load(); r != nil && r.name == name {
		return r, nil
	}
	if id := KeyID(name[:idSize]); c.recordKeys[id] == nil {
		return nil, c.ring.lacks(id)
	}
	r := c.newRun(name)
	slot.Store(r)
	return r, nil
}

// Seal encrypts in place. box has HeaderSize spare bytes, the plaintext, and the rest of
// Overhead in spare bytes. bound is authenticated, and must not overlap it.
func (c *Cipher) Seal(box, bound []byte) {
	r := c.runForWrite()
	copy(box, r.name[:])
	nonce := box[runNameSize:HeaderSize]
	_, _ = rand.Read(nonce) // it never fails
	plain := box[HeaderSize : len(box)-tagSize]
	r.gcm.Seal(plain[:0], nonce, plain, bound)
}

var errAltered = errs.New(errs.ErrCorrupt, "the record fails authentication: it was altered, or moved from another key or entity")

// Open appends the plaintext of a box that Seal filled.
func (c *Cipher) Open(dst, box, bound []byte) ([]byte, error) {
	if len(box) < Overhead {
		return nil, errAltered
	}
	r, err := c.runForRead([runNameSize]byte(box))
	if err != nil {
		return nil, err
	}
	plain, err := r.gcm.Open(dst, box[runNameSize:HeaderSize], box[HeaderSize:], bound)
	if err != nil {
		return nil, errAltered
	}
	return plain, nil
}
