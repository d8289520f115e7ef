package embedded

import (
	"context"
	"iter"

	"github.com/kvmap/kvmap/stores"
)

var _ stores.LogFollower = (*Store)(nil)

// FollowLog implements [stores.LogFollower]. It reads the published snapshot, so what it yields is durable.
func (s *Store) FollowLog(ctx context.Context, start stores.LogStart) iter.Seq2[stores.LogEntry, error] {
	return s.followers.Follow(ctx, s, start)
}
