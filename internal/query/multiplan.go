package query

import (
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/query/planner"
	"github.com/kvmap/kvmap/internal/txn"
)

// Candidates serves a join, which has a small query for each record. It reads the
// branches of all the plans in one scan, and returns for each plan the keys of the
// records that may be its results. The caller gets those and passes them to MatchAndSortKey.
// The plans must have no offset.
func Candidates(ctx context.Context, r txn.Reader, plans []*Plan) ([][][]byte, error) {
	var all []*keyStream
	ends := make([]int, len(plans)) // where each plan's streams end in all
	for i, p := range planner.WithoutIntersections(plans) {
		streams := keyStreams(p, 0)
		if p.Spec.Limited && p.Mode == planner.Streamed && p.Exact() && len(streams) == 1 {
			streams[0].next.Limit = p.Spec.Limit // its first entries are the results
		}
		all = append(all, streams...)
		ends[i] = len(all)
	}
	// A transaction may give fewer entries than the limit, having deleted some.
	pending := all
	for len(pending) > 0 {
		if err := readStreams(ctx, r, pending); err != nil {
			return nil, err
		}
		pending = slices.DeleteFunc(slices.Clone(pending), func(s *keyStream) bool {
			return s.ended() || len(s.keys) >= s.next.Limit
		})
	}
	keys := make([][][]byte, len(plans))
	start := 0
	for i, end := range ends {
		for _, s := range all[start:end] {
			keys[i] = append(keys[i], s.keys...)
		}
		start = end
	}
	return keys, nil
}
