package crypt

import (
	"crypto/cipher"
	"crypto/rand"
	"fmt"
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
	// Retired are the keys that have been taken out of Keys.
	Retired []KeyID `json:"retired,omitempty"`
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
	return p.retire(func(id KeyID) bool { return id != p.Write })
}

func (p *Params) retire(goes func(KeyID) bool) *Params {
	next := &Params{Salt: p.Salt, Write: p.Write, Retired: slices.Clone(p.Retired)}
	for _, k := range p.Keys {
		if goes(k.ID) {
			next.Retired = append(next.Retired, k.ID)
			continue
		}
		next.Keys = append(next.Keys, k)
	}
	return next
}

// GiveUp returns p without a key that is lost, or p itself if it does not list that.
// It must not be the only one.
func (r *Keyring) GiveUp(p *Params, lost KeyID) (*Params, error) {
	if r.keys[lost] != nil {
		return nil, errs.New(errs.ErrInvalid, "the encryption key %s is not lost: it is among those given", lost)
	}
	if !p.lists(lost) {
		return p, nil
	}
	next := p.retire(func(id KeyID) bool { return id == lost })
	if len(next.Keys) == 0 {
		return nil, errs.New(errs.ErrSchema, "all its records are under the encryption key %s, and cannot be read without it", lost)
	}
	if next.Write == lost {
		next.Write = next.Keys[0].ID
	}
	return next, nil
}

// Follow is Adopt, except that it does not bring back a retired key. A program that is rolled
// back to an earlier list would otherwise write under a key that is about to be destroyed.
func (r *Keyring) Follow(p *Params) (*Params, error) {
	next, err := r.Adopt(p)
	if err == nil && p != nil && slices.Contains(p.Retired, next.Write) {
		return p, nil
	}
	return next, err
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
	next.Retired = slices.DeleteFunc(slices.Clone(p.Retired), func(id KeyID) bool { return id == first })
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

// ErrMissingKey is in the error for an entity or a record under a key that the ring lacks.
var ErrMissingKey = errs.New(errs.ErrSchema, "a key is wrong or missing")

func (r *Keyring) lacks(id KeyID) error {
	return fmt.Errorf("the encryption key with the ID %s is in use, and this program has only %v: %w", id, r.ids, ErrMissingKey)
}

func random(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.Read(b) // it never fails
	return b
}
