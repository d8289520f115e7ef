package edit

import (
	"context"

	"github.com/kvmap/kvmap/internal/engine/untyped"
)

// ReindexRequest names the indexes to repair, and their entities. No names stand for all.
type ReindexRequest struct {
	Entities, Indexes []string
}

// Reindex repairs indexes in place, and returns the names of their entities.
func Reindex(ctx context.Context, all untyped.Catalog, r ReindexRequest) ([]string, error) {
	chosen, err := all.Choose(r.Entities)
	if err != nil {
		return nil, err
	}
	for _, e := range chosen {
		if err := e.Reindex(ctx, r.Indexes); err != nil {
			return nil, err
		}
	}
	return chosen.Names(), nil
}
