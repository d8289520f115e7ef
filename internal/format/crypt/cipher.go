package crypt

import (
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"hash"
	"sync"
	"sync/atomic"

	"github.com/kvmap/kvmap/internal/errs"
)

// HashSize is the length of a keyed hash.
const HashSize = 16

// Cipher has the derived keys of one entity. It is safe for concurrent use.
type Cipher struct {
	ring       *Keyring
	write      KeyID
	recordKeys map[KeyID][]byte
	cursorKey  []byte
	hashers    sync.Pool

	writing atomic.Pointer[run]
	// runs caches the runs that have been read, by the first byte of their random salt.
	runs [256]atomic.Pointer[run]
}

type hasher struct {
	mac hash.Hash
	sum [sha256.Size]byte
}

// Unlock returns the cipher of the entity with a name, or says which key the ring lacks.
func (r *Keyring) Unlock(name string, p *Params) (*Cipher, error) {
	if r == nil || p == nil {
		return nil, ErrNoKeys
	}
	indexKey, err := r.unwrap(p)
	if err != nil {
		return nil, err
	}
	c := &Cipher{ring: r, write: p.Write, recordKeys: map[KeyID][]byte{}, cursorKey: derive(indexKey, p.Salt, "kvmap cursor")}
	// Keys that p does not list still open what a change log or a later entry has under them.
	for id, key := range r.keys {
		c.recordKeys[id] = derive(key, p.Salt, "kvmap record "+name)
	}
	hashKey := derive(indexKey, p.Salt, "kvmap index")
	c.hashers.New = func() any { return &hasher{mac: hmac.New(sha256.New, hashKey)} }
	return c, nil
}

// AppendHash appends the keyed hash of a value, which may lie in dst's spare capacity.
func (c *Cipher) AppendHash(dst, value []byte) []byte {
	h, _ := c.hashers.Get().(*hasher)
	h.mac.Reset()
	h.mac.Write(value)
	dst = append(dst, h.mac.Sum(h.sum[:0])[:HashSize]...)
	c.hashers.Put(h)
	return dst
}

// cursorCipher has a key for each cursor, so that there is no limit to their number.
func (c *Cipher) cursorCipher(salt []byte) cipher.AEAD {
	return newRandomGCM(derive(c.cursorKey, salt, "kvmap run"))
}

// SealCursor appends an encrypted page cursor. It stays valid through a change of keys.
func (c *Cipher) SealCursor(dst, plain []byte) []byte {
	salt := random(runSaltSize)
	return c.cursorCipher(salt).Seal(append(dst, salt...), nil, plain, nil)
}

var errCursor = errs.New(errs.ErrInvalid, "the cursor has been altered, or is of another entity or store")

// OpenCursor appends what SealCursor was given.
func (c *Cipher) OpenCursor(dst, sealed []byte) ([]byte, error) {
	if len(sealed) < runSaltSize {
		return nil, errCursor
	}
	plain, err := c.cursorCipher(sealed[:runSaltSize]).Open(dst, nil, sealed[runSaltSize:], nil)
	if err != nil {
		return nil, errCursor
	}
	return plain, nil
}
