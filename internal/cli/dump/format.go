// Package dump exports entities as JSON Lines, and imports those exports and
// other people's JSON. Both run in constant memory. docs/import.md specifies the
// format.
package dump

import (
	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/migration"
)

// The format versions of an export. It says the lowest that it can, so that older programs can import it.
const (
	baseFormat = 1
	// additionsFormat has an entity with members that an import of baseFormat would silently drop.
	additionsFormat = 2
	// historyFormat has an entity with the tag created, updated or changes.
	historyFormat = 3
	// encryptionFormat has an entity with the tag encrypt or compress, which an earlier import would store in clear.
	encryptionFormat = 4
	// newestFormat is the highest that an import reads.
	newestFormat = encryptionFormat
)

// directive is a line of an export that is not a record in plain JSON.
type directive struct {
	Kind string `json:"$kvmap"`

	// Format, Entities and Retired belong to kindBegin.
	Format   int               `json:"format,omitempty"`
	Entities []schema          `json:"entities,omitempty"`
	Retired  migration.Retired `json:"retired,omitempty"`
	// Entity belongs to kindRecords.
	Entity string `json:"entity,omitempty"`
	// Document belongs to kindMsgpack.
	Document []byte `json:"document,omitempty"`
}

// The kinds of directive.
const (
	// kindBegin is the first line, which has the schemas.
	kindBegin = "export"
	// kindRecords names the entity of the records that follow.
	kindRecords = "records"
	// kindMsgpack is a record that JSON cannot hold.
	kindMsgpack = "msgpack"
	// kindEnd shows that the export was not cut short.
	kindEnd = "end"
)

// schema is an entity as the first line of an export declares it.
type schema struct {
	*catalog.Entity
	// Counter is the highest auto key that is used or reserved.
	Counter uint64 `json:"counter,omitempty"`
}
