// Package dump exports entities as JSON Lines, and imports those exports and
// other people's JSON. Both run in constant memory. docs/cli.md specifies the
// format.
package dump

import (
	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/migration"
)

const format = 1

// directive is a line of an export that is not a record in plain JSON.
type directive struct {
	Kind string `json:"$kvmap"`

	Format   int               `json:"format,omitempty"`   // of begin
	Entities []schema          `json:"entities,omitempty"` // of begin
	Retired  migration.Retired `json:"retired,omitempty"`  // of begin
	Entity   string            `json:"entity,omitempty"`   // of records
	Document []byte            `json:"document,omitempty"` // of msgpack
}

// The kinds of directive.
const (
	begin   = "export"
	records = "records"
	// msgpack is a record that JSON cannot hold.
	msgpack = "msgpack"
	// end shows that the export was not cut short.
	end = "end"
)

type schema struct {
	*catalog.Entity
	// Counter is the highest auto key that is used or reserved.
	Counter uint64 `json:"counter,omitempty"`
}
