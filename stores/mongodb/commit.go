package mongodb

import (
	"context"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/mongodb/internal/commit"
	"github.com/kvmap/kvmap/stores/mongodb/internal/layout"
	"github.com/kvmap/kvmap/stores/mongodb/internal/slots"
)

// commitCollections are those that commits need beside the entries.
var commitCollections = []layout.Collection{slots.Collection}

// commits is the part of a store that commits.
type commits = *commit.Committer

func (s *store) openCommits() { s.commits = commit.New(s.ns, s.logs) }

func (s *store) closeCommits() { s.commits.Close() }

func (s *store) Commit(ctx context.Context, b *stores.Batch) error { return s.commits.Commit(ctx, b) }
