package mongodb

import (
	"context"
	"iter"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/mongodb/internal/changes"
	"github.com/kvmap/kvmap/stores/mongodb/internal/layout"
)

// logEnd answers a get of [stores.LogEndKey] that found no entry.
func (s *store) logEnd(ctx context.Context, at layout.Moment, log string) (e stores.Entry, found bool, err error) {
	end, err := s.logs.End(ctx, log, at.Time)
	if end == nil {
		return stores.Entry{}, false, err
	}
	return stores.Entry{Key: []byte(stores.LogEndKey), Value: end, Stamp: changes.Stamp(end)}, true, nil
}

// FollowLog implements [stores.LogFollower].
func (s *store) FollowLog(ctx context.Context, start stores.LogStart) iter.Seq2[stores.LogEntry, error] {
	return s.logs.Follow(layout.WithoutSession(ctx), start)
}
