package changes

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// maxBisected is how many commits a follower of a sharded cluster orders with snapshots, at about two reads
// each. A change stream there waits for the config server's journal, which is flushed every 100 ms.
const maxBisected = 24

var errUnexplained = errors.New("the heads do not account for the log's end")

// bisect appends the commits from one state to a later one, in order. It reads the heads at
// times in between until each commit has been seen as the last of its head.
func (f *follower) bisect(ctx context.Context, commits []commit, low, high state) ([]commit, error) {
	if low.end.total == high.end.total {
		return commits, nil
	}
	if high.end.commits-low.end.commits <= 1 || ordinal(high.time)-ordinal(low.time) <= 1 {
		added := lastCommitsSince(low, high)
		if before(high.end.total, added) != low.end.total {
			return nil, errUnexplained
		}
		return append(commits, added...), nil
	}
	middle, err := f.readHeads(ctx, idsOf(f.log), between(low.time, high.time))
	if err != nil {
		return nil, err
	}
	if commits, err = f.bisect(ctx, commits, low, middle); err != nil {
		return nil, err
	}
	return f.bisect(ctx, commits, middle, high)
}

// lastCommitsSince returns the commits that heads name in high and not in low, in the order of those with one timestamp.
func lastCommitsSince(low, high state) (added []commit) {
	known := make(map[string][]byte, len(low.heads))
	for _, h := range low.heads {
		known[h.ID] = h.Last
	}
	for _, h := range high.heads {
		if c, ok := decodeCommit(h.Last); ok && !bytes.Equal(h.Last, known[h.ID]) {
			added = append(added, c)
		}
	}
	slices.SortFunc(added, func(a, b commit) int { return cmp.Compare(a.id, b.id) })
	return added
}

// between returns a time strictly between two that are not adjacent. A timestamp is a second and
// a count within it, of which only the lowest values are used.
func between(low, high bson.Timestamp) bson.Timestamp {
	if second := (bson.Timestamp{T: low.T + (high.T-low.T+1)/2}); second.After(low) && second.Before(high) {
		return second
	}
	return timestampOf(ordinal(low) + min((ordinal(high)-ordinal(low))/2, uint64(low.I)+16))
}
