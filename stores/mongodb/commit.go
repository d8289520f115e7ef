package mongodb

import (
	"context"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/mongodb/internal/layout"
)

// commitCollections are those that commits need beside the entries.
var commitCollections []layout.Collection

// commits is the part of a store that commits.
type commits struct{}

func (s *store) openCommits() {}

func (s *store) closeCommits() {}

func (s *store) Commit(context.Context, *stores.Batch) error {
	return stores.Errorf(stores.ErrUnsupported, "the store takes no commits")
}
