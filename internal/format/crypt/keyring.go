// Package crypt has the keys and ciphers of encrypted entities. docs/format.md
// specifies the constructions.
package crypt

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
)

// KeySize is the length of every key.
const KeySize = 32

const (
	idSize    = 8
	nonceSize = 12
	tagSize   = 16
)

// KeyID names a key, and reveals nothing of it.
type KeyID [idSize]byte

func (id KeyID) String() string { return hex.EncodeToString(id[:]) }

// MarshalText returns the ID in hexadecimal.
func (id KeyID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText is the inverse of MarshalText.
func (id *KeyID) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(idSize) {
		return errs.New(errs.ErrInvalid, "a key's ID has %d hexadecimal digits", hex.EncodedLen(idSize))
	}
	_, err := hex.Decode(id[:], text)
	return err
}

// Keyring has a program's keys, the one for writing first. A nil Keyring has none.
type Keyring struct {
	ids  []KeyID
	keys map[KeyID][]byte
	// readOnly says that no key is for writing.
	readOnly bool
}

// NewKeyring checks and copies keys.
func NewKeyring(keys ...[]byte) (*Keyring, error) {
	if len(keys) == 0 {
		return nil, errs.New(errs.ErrInvalid, "the list of encryption keys is empty")
	}
	r := &Keyring{keys: map[KeyID][]byte{}}
	for i, key := range keys {
		if len(key) != KeySize {
			return nil, errs.New(errs.ErrInvalid, "encryption key %d has %d bytes, and needs %d", i+1, len(key), KeySize)
		}
		if bytes.Equal(key, make([]byte, KeySize)) {
			return nil, errs.New(errs.ErrInvalid, "encryption key %d is all zeros: use random bytes", i+1)
		}
		id := KeyID(derive(key, nil, "kvmap key id"))
		r.ids = append(r.ids, id)
		r.keys[id] = bytes.Clone(key)
	}
	return r, nil
}

// IDs returns the IDs of the keys, in their order.
func (r *Keyring) IDs() []KeyID {
	if r == nil {
		return nil
	}
	return slices.Clone(r.ids)
}

// ReadOnly returns the ring for a program that cannot write, whose Adopt changes no key.
func (r *Keyring) ReadOnly() *Keyring {
	if r == nil {
		return nil
	}
	return &Keyring{ids: r.ids, keys: r.keys, readOnly: true}
}

// IsReadOnly reports whether the ring came from ReadOnly.
func (r *Keyring) IsReadOnly() bool { return r.readOnly }

// derive is HKDF-SHA256.
func derive(secret, salt []byte, info string) []byte {
	return must(hkdf.Key(sha256.New, secret, salt, info, KeySize))
}

func newGCM(key []byte) cipher.AEAD { return must(cipher.NewGCM(must(aes.NewCipher(key)))) }

// newRandomGCM returns an AES-GCM that puts a random nonce before each ciphertext.
func newRandomGCM(key []byte) cipher.AEAD {
	return must(cipher.NewGCMWithRandomNonce(must(aes.NewCipher(key))))
}

// must is for constructors that fail only on sizes, which are constants here.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
