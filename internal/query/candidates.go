package query

import (
	"bytes"
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/query/planner"
	"github.com/kvmap/kvmap/internal/txn"
)

// ReadsOnlyIndexes reports whether every candidate of the plan comes from an index entry.
func ReadsOnlyIndexes(p *Plan) bool {
	scansRecords := func(b planner.Branch) bool { return b.Index == nil }
	return p.Mode != planner.Merged && len(p.Branches) > 0 && !slices.ContainsFunc(p.Branches, scansRecords)
}

// CandidateKeys returns the keys that the plan's index entries lead to, in order and once
// each, where [ReadsOnlyIndexes] holds. It reads no record, so the caller must test them.
// A Cursor reads a record once for each entry, which is slow where a long list has many.
func CandidateKeys(ctx context.Context, p *Plan, r txn.Reader) ([][]byte, error) {
	var source candidateSource
	source.start(p)
	var keys [][]byte
	for !source.exhausted {
		source.advanceBranch()
		if err := source.findKeys(ctx, r, BulkChunk); err != nil {
			return nil, err
		}
		for _, key := range source.keys {
			keys = append(keys, bytes.Clone(key.Bytes))
		}
	}
	slices.SortFunc(keys, bytes.Compare)
	return slices.CompactFunc(keys, bytes.Equal), nil
}
