// Package dump exports entities as JSON Lines, and imports those exports and
// other people's JSON. Both run in constant memory. docs/cli.md specifies the
// format.
package dump

import (
	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/migration"
)

// formatVersion is what an export says of itself, and the highest that an import reads.
const formatVersion = 1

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
