// Package entity has one entity's schema, ready for use: how to make its keys,
// open its records and find the tagged fields in its documents.
//
// A [Layout] is what the catalog says. A [Schema] adds the running program's Go
// type, if it has one. Neither changes, and neither reads a store.
package entity

import (
	"bytes"
	"math"
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/format/crypt"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/index"
)

// Layout is one generation of a catalog entry, with its field names resolved.
// If the entry has no type, only Sealer and MarkerKey are set.
type Layout struct {
	*catalog.Entity
	// Sealer writes and checks the envelopes of the entity's records.
	Sealer record.Sealer
	// An encrypted entity has a Cipher, or else Locked says which key the program lacks.
	Cipher *crypt.Cipher
	Locked error
	// MarkerKey is in catalog.MarkerSpace for as long as this generation is current.
	MarkerKey []byte
	// LogName is what LogSpace returns.
	LogName string

	KeyField *doc.Path
	// These are nil if no field has the tag.
	VersionField *doc.Path
	ExpiresField *doc.Path
	CreatedField *doc.Path
	UpdatedField *doc.Path

	ZeroKey ZeroKey
	// Indexers derive the entries of each of Indexes.
	Indexers []*index.Index
	// References read the keys in each of Refs.
	References []Reference
	// Requirements are the rules of the Refs that are required.
	Requirements []Requirement
}

// NewLayout resolves a catalog entry, for a program with no keys.
func NewLayout(e *catalog.Entity) (*Layout, error) { return NewLayoutWithKeys(e, nil) }

// NewLayoutWithKeys resolves a catalog entry. A key that is missing is no error until it is needed.
func NewLayoutWithKeys(e *catalog.Entity, ring *crypt.Keyring) (*Layout, error) {
	l := &Layout{Entity: e, Sealer: record.NewSealer(e.Name), MarkerKey: e.Marker()}
	if e.Type == nil {
		return l, nil
	}
	if e.Encrypted {
		l.Cipher, l.Locked = ring.Unlock(e.Name, e.Crypt)
	}
	l.Sealer = l.Sealer.With(record.Protection{Compress: e.Compressed, Cipher: l.Cipher, Locked: l.Locked})
	l.LogName = e.LogSpace()
	if err := l.resolveFields(); err != nil {
		return nil, err
	}
	for _, ref := range e.Refs {
		path, err := l.resolve(ref.Field)
		if err != nil {
			return nil, err
		}
		l.References = append(l.References, Reference{Ref: ref, Path: path, zero: doc.ZeroTuple(path.Type)})
		if !ref.Required {
			continue
		}
		rule, err := newRequirement(e.Type, ref.Field)
		if err != nil {
			return nil, err
		}
		l.Requirements = append(l.Requirements, rule)
	}
	for _, definition := range e.Indexes {
		indexer, err := index.New(e, definition, l.Cipher)
		if err != nil {
			return nil, err
		}
		l.Indexers = append(l.Indexers, indexer)
	}
	return l, nil
}

func (l *Layout) resolveFields() (err error) {
	if l.KeyField, err = l.resolve(l.Key); err != nil {
		return err
	}
	l.ZeroKey = doc.ZeroTuple(l.KeyField.Type)
	if l.VersionField, err = l.resolveOptional(l.Version); err != nil {
		return err
	}
	if l.CreatedField, err = l.resolveOptional(l.Created); err != nil {
		return err
	}
	if l.UpdatedField, err = l.resolveOptional(l.Updated); err != nil {
		return err
	}
	l.ExpiresField, err = l.resolveOptional(l.Expires)
	return err
}

func (l *Layout) resolve(field string) (*doc.Path, error) { return doc.Resolve(l.Type, field, true) }

func (l *Layout) resolveOptional(field string) (*doc.Path, error) {
	if field == "" {
		return nil, nil
	}
	return l.resolve(field)
}

// EnforcesRefs reports whether one of the entity's references has an ondelete tag.
func (l *Layout) EnforcesRefs() bool {
	return slices.ContainsFunc(l.References, Reference.Enforced)
}

// Expiry returns when a document expires, in Unix milliseconds rounded up, or 0
// for never.
func (l *Layout) Expiry(document []byte) (int64, error) {
	if l.ExpiresField == nil {
		return 0, nil
	}
	value, err := l.ExpiresField.Value(document)
	if err != nil {
		return 0, err
	}
	if bytes.HasPrefix(value, doc.Nil) {
		return 0, nil
	}
	at, _, err := doc.ReadTime(value)
	if err != nil {
		return 0, err
	}
	switch seconds := at.Unix(); {
	case at.IsZero() || seconds >= math.MaxInt64/1000-1:
		return 0, nil
	case seconds <= 0: // long past, but 0 would mean never
		return 1, nil
	default:
		return seconds*1000 + (int64(at.Nanosecond())+999_999)/1_000_000, nil
	}
}
