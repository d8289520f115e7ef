// Package catalog keeps, in the store, what each entity looks like: enough to
// read, query and write its records without the Go type.
//
// Each entity has one entry, an [Entity]. Registering a Go type can only add to it
// ([Merge]). Anything else takes a migration (alter.go), and the entry then remembers
// what was removed, to refuse programs that still declare it (retired.go, dropped.go).
// docs/format.md specifies the stored form.
package catalog

import (
	"slices"
	"time"

	"github.com/kvmap/kvmap/internal/format/crypt"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// Entity is one entry of the catalog. Fields are named by their stored names,
// joined by dots. An Entity that has been shared is never changed.
type Entity struct {
	Name string `json:"name"`
	// Generation rises with each change to the entry. 0 means not stored yet.
	Generation uint64 `json:"generation"`
	// Type is nil for an entity that is only known as the target of references.
	Type *shape.Type `json:"type,omitempty"`
	// Codecs lists all that records may be in, the newest last.
	Codecs []string `json:"codecs,omitempty"`
	// GoNames has the Go name of each field with a name tag, by its stored path. It is
	// kept only once a plugin is among the codecs: see gonames.go.
	GoNames map[string]string `json:"goNames,omitempty"`

	// Key, Version and Expires name the fields with those tags. Auto is the key's auto tag.
	Key     string `json:"key,omitempty"`
	Auto    bool   `json:"auto,omitempty"`
	Version string `json:"version,omitempty"`
	Expires string `json:"expires,omitempty"`
	// Created and Updated name the fields with those tags.
	Created string `json:"created,omitempty"`
	Updated string `json:"updated,omitempty"`
	// Changes is how long the log keeps a change. It is 0 for an entity with no log.
	Changes time.Duration `json:"changes,omitempty"`
	// Log is the random ID of that log, which Save gives it: see log.go.
	Log string `json:"log,omitempty"`

	// Encrypted and Compressed are the tags encrypt and compress, and Clear the fields tagged clear.
	Encrypted  bool     `json:"encrypted,omitempty"`
	Compressed bool     `json:"compressed,omitempty"`
	Clear      []string `json:"clear,omitempty"`
	// Crypt has the keys of an encrypted entity. A declaration has none.
	Crypt *crypt.Params `json:"crypt,omitempty"`

	// Folded are the string fields that are compared without case or normalization: see fold.go.
	Folded []string `json:"folded,omitempty"`

	Indexes []Index `json:"indexes,omitempty"`
	// LastIndex is the highest ID that an index has had.
	LastIndex int   `json:"lastIndex,omitempty"`
	Refs      []Ref `json:"refs,omitempty"`
	// Referrers are the entities with an enforced reference to this one.
	Referrers []string `json:"referrers,omitempty"`

	// Message is the full name of a protobuf message, and Descriptor a
	// FileDescriptorSet that defines it.
	Message    string `json:"message,omitempty"`
	Descriptor []byte `json:"descriptor,omitempty"`

	// State is set while a migration or a copy keeps other programs out.
	State State `json:"state,omitempty"`
	// Epoch rises when records or an index are replaced or dropped. A read that was
	// planned with an entry of an earlier epoch may have missed records.
	Epoch uint64 `json:"epoch,omitempty"`
	// Retired lists the fields that migrations removed. Gone is set if one removed the
	// whole entity, and completes the sentence "a migration has …". A program that
	// declares either is out of date.
	Retired []string `json:"retired,omitempty"`
	Gone    string   `json:"gone,omitempty"`
	// Dropped lists the tags that migrations took from fields which remain.
	Dropped []Tag `json:"dropped,omitempty"`
}

// Codec returns the newest codec.
func (e *Entity) Codec() string { return e.Codecs[len(e.Codecs)-1] }

// Clone returns a copy with its own Codecs, Indexes, Refs and Referrers, which may be
// changed in place. It shares everything else, such as the type and each index's fields.
func (e *Entity) Clone() *Entity {
	c := *e
	c.Codecs = slices.Clone(e.Codecs)
	c.Indexes = slices.Clone(e.Indexes)
	c.Refs = slices.Clone(e.Refs)
	c.Referrers = slices.Clone(e.Referrers)
	return &c
}
