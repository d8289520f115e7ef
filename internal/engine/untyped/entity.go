package untyped

import (
	"bytes"
	"context"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/integrity"
	"github.com/kvmap/kvmap/internal/engine/related"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/stores"
)

// Entity is an entity as the catalog had it at [Load]. Reads return ErrSchema once a
// migration has changed it.
type Entity struct {
	*catalog.Entity
	db *core.DB
	// handle is nil in a draft.
	handle *core.Handle
	schema *entity.Schema
	// related is nil in a draft.
	related *related.Entity
}

// Related returns the entity with its relations to the others that were loaded with it.
func (e *Entity) Related() *related.Entity { return e.related }

// Document is a record's document with its encoded key.
type Document struct {
	Key, Value []byte
	// Expires is that of the stored entry. Only [Entity.Each] sets it.
	Expires int64
}

// KeyType returns the type of the entity's key.
func (e *Entity) KeyType() *shape.Type { return e.schema.KeyField.Type }

// Ordered reports whether the store keeps the records in the order of their keys.
func (e *Entity) Ordered() bool { return e.db.Capabilities.Ordered }

// Fail places an error in the record with an encoded key. It returns nil for nil.
func (e *Entity) Fail(key []byte, err error) error { return e.schema.Fail(key, err) }

// Open returns the document of an entry that the caller has read from the store.
func (e *Entity) Open(stored stores.Entry) ([]byte, error) {
	opener := entity.Opener{Schema: e.schema}
	return opener.OpenDoc(stored)
}

// Targets returns the keys that a document holds in the reference Refs[i].
func (e *Entity) Targets(i int, document []byte) ([][]byte, error) {
	var keys [][]byte
	err := e.schema.References[i].Targets(document, func(key []byte) error {
		keys = append(keys, bytes.Clone(key))
		return nil
	})
	return keys, err
}

// Reindex is [integrity.Reindex].
func (e *Entity) Reindex(ctx context.Context, names []string) error {
	return integrity.Reindex(ctx, e.handle, names)
}

func (e *Entity) storeKeys(keys [][]byte) []stores.Key {
	request := make([]stores.Key, len(keys))
	for i, key := range keys {
		request[i] = stores.Key{Space: e.Name, Bytes: key}
	}
	return request
}
