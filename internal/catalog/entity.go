// Package catalog keeps, in the store, what each entity looks like: enough to
// read, query and write its records without the Go type.
package catalog

import (
	"slices"
	"strconv"

	"github.com/kvmap/kvmap/internal/format/doc"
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
	// GoNames has the Go name of each field with a name tag, by its stored path,
	// once a plugin is among the codecs. Plugins go by Go names.
	GoNames map[string]string `json:"goNames,omitempty"`

	Key     string `json:"key,omitempty"`
	Auto    bool   `json:"auto,omitempty"`
	Version string `json:"version,omitempty"`
	Expires string `json:"expires,omitempty"`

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

	// State says what a migration or a copy keeps others from doing.
	State State `json:"state,omitempty"`
	// Epoch rises when records or an index are replaced or dropped. What was read
	// by an entry of an earlier epoch cannot be trusted.
	Epoch uint64 `json:"epoch,omitempty"`
	// Retired lists the fields that migrations took away, and Gone says what
	// became of the whole entity. A program that declares them is out of date.
	Retired []string `json:"retired,omitempty"`
	Gone    string   `json:"gone,omitempty"`
	// Dropped lists the tags that migrations took from fields which remain.
	Dropped []Tag `json:"dropped,omitempty"`
}

// Index is an index of an entity.
type Index struct {
	ID     int      `json:"id"`
	Fields []string `json:"fields"`
	Unique bool     `json:"unique,omitempty"`
	// Optional are the references among the fields of a unique index. Their zero
	// means none, so it may repeat.
	Optional []string `json:"optional,omitempty"`
	// Building says that writers keep the index up, and older records may not
	// be in it yet.
	Building bool `json:"building,omitempty"`
}

// Serves reports whether x does all that the other index does.
func (x Index) Serves(other Index) bool {
	return slices.Equal(x.Fields, other.Fields) && (!other.Unique || x.Unique && slices.Equal(x.Optional, other.Optional))
}

// Ref is a field that holds keys of another entity.
type Ref struct {
	Field  string `json:"field"`
	Entity string `json:"entity"`
	// OnDelete is empty where the reference is not enforced.
	OnDelete string `json:"ondelete,omitempty"`
}

// IndexSpace returns the space that holds an index. The entity's records are in
// the space of its name, which cannot hold a dollar sign.
func (e *Entity) IndexSpace(id int) string { return e.Name + "$" + strconv.Itoa(id) }

// Has reports whether the entity's type has a field.
func (e *Entity) Has(field string) bool {
	_, err := doc.Resolve(e.Type, field, false)
	return err == nil
}

// Codec returns the newest codec.
func (e *Entity) Codec() string { return e.Codecs[len(e.Codecs)-1] }

// Clone returns a copy whose lists may be changed. It shares the type.
func (e *Entity) Clone() *Entity {
	c := *e
	c.Codecs = slices.Clone(e.Codecs)
	c.Indexes = slices.Clone(e.Indexes)
	c.Refs = slices.Clone(e.Refs)
	c.Referrers = slices.Clone(e.Referrers)
	return &c
}
