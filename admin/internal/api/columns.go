package api

import (
	"strings"

	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/format/doc"
)

const noRef = -1

// column is a field that has one value in each record.
type column struct {
	path *doc.Path
	// ref is the index in the entity's Refs if the value is one key, or else noRef.
	ref int
}

// columnsOf returns an entity's fields. A struct is followed by the single references
// inside it, such as the parts of a link table's key, so that those have links too.
func columnsOf(e *untyped.Entity) ([]column, error) {
	var columns []column
	for _, name := range browse.Fields(e.Type) {
		path, err := doc.Resolve(e.Type, name, false)
		if err != nil {
			return nil, err
		}
		whole := len(columns)
		columns = append(columns, column{path: path, ref: noRef})
		for i, ref := range e.Refs {
			if !strings.HasPrefix(ref.Field+".", name+".") {
				continue
			}
			path, err := doc.Resolve(e.Type, ref.Field, true)
			switch {
			case err != nil:
				return nil, err
			case path.Many:
			case ref.Field == name:
				columns[whole].ref = i
			default:
				columns = append(columns, column{path: path, ref: i})
			}
		}
	}
	return columns, nil
}
