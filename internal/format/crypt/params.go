package crypt

import (
	"crypto/cipher"
	"crypto/rand"
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
)

const saltSize = 32

// Params is what the catalog keeps about an entity's keys. It is never changed in place.
type Params struct {
	Salt []byte `json:"salt"`
	// Write is the key that records are written with.
	Write KeyID `json:"write"`
	// Keys lists every key that a record may be under.
	Keys []WrappedKey `json:"keys"`
}

// WrappedKey is the entity's index key, encrypted under one of the application's keys.
type WrappedKey struct {
	ID       KeyID  `json:"id"`
	IndexKey []byte `json:"indexKey"`
}

// ErrNoKeys is for a program that was given no keys.
var ErrNoKeys = errs.New(errs.ErrSchema, "it is encrypted, and this program has no encryption key: give it with mapper.EncryptionKeys")

// Check refuses parameters that no program could have made.
func (p *Params) Check() error {
	if len(p.Salt) != saltSize || !p.lists(p.Write) {
		return errs.New(errs.ErrInvalid, "its encryption lacks a salt or the key for writing")
	}
	return nil
}

func (p *Params) lists(id KeyID) bool {
	return slices.ContainsFunc(p.Keys, func(k WrappedKey) bool { return k.ID == id })
}

// OnlyWriteKey returns p without the other keys. No record may be under those.
func (p *Params) OnlyWriteKey() *Params {
	next := *p
	next.Keys = slices.DeleteFunc(slices.Clone(p.Keys), func(k WrappedKey) bool { return k.ID != p.Write })
	return &next
}

// Adopt returns parameters under which records are written with the ring's first key:
// p itself if it is such, and new ones if p is nil. The ring's other keys are not added,
// since every program must have each key that is listed.
func (r *Keyring) Adopt(p *Params) (*Params, error) {
	if r == nil {
		return nil, ErrNoKeys
	}
	first := r.ids[0]
	if p == nil {
		salt := random(saltSize)
		return &Params{Salt: salt, Write: first, Keys: []WrappedKey{r.wrap(first, salt, random(KeySize))}}, nil
	}
	indexKey, err := r.unwrap(p)
	if err != nil {
		return nil, err
	}
	if p.Write == first || r.readOnly {
		return p, nil
	}
	next := *p
	next.Write = first
	if !p.lists(first) {
		next.Keys = append(slices.Clone(p.Keys), r.wrap(first, p.Salt, indexKey))
	}
	return &next, nil
}

func (r *Keyring) wrapper(id KeyID, salt []byte) cipher.AEAD {
	return newRandomGCM(derive(r.keys[id], salt, "kvmap wrap"))
}

func (r *Keyring) wrap(id KeyID, salt, indexKey []byte) WrappedKey {
	return WrappedKey{ID: id, IndexKey: r.wrapper(id, salt).Seal(nil, nil, indexKey, nil)}
}

// unwrap returns the index key, if the ring has every key that p lists.
func (r *Keyring) unwrap(p *Params) (indexKey []byte, err error) {
	for _, k := range p.Keys {
		if r.keys[k.ID] == nil {
			return nil, r.lacks(k.ID)
		}
		if indexKey, err = r.wrapper(k.ID, p.Salt).Open(nil, nil, k.IndexKey, nil); err != nil {
			return nil, errs.New(errs.ErrCorrupt, "its catalog entry has been altered: the encryption key %s does not open it", k.ID)
		}
	}
	return indexKey, nil
}

func (r *Keyring) lacks(id KeyID) error {
	return errs.New(errs.ErrSchema, "the encryption key with the ID %s is in use, and this program has only %v: a key is wrong or missing",
		id, r.ids)
}

func random(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.Read(b) // it never fails
	return b
}
