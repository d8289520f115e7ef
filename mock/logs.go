package mock

import (
	"context"
	"iter"

	"github.com/kvmap/kvmap/stores"
)

// FollowLog implements [stores.LogFollower]. A commit through any handle on the data wakes it.
// It reads the log with this handle's Get and Scan, so those are logged, and faults strike them.
func (s *Store) FollowLog(ctx context.Context, start stores.LogStart) iter.Seq2[stores.LogEntry, error] {
	return s.followers.Follow(ctx, s, start)
}
