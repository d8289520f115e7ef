package mongodb

import (
	"context"
	"iter"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/mongodb/internal/changes"
	"github.com/kvmap/kvmap/stores/mongodb/internal/layout"
)

const keepsLogs = true

// logCollections are those that logs need.
var logCollections = []layout.Collection{changes.Entries, changes.Heads}

// logs is the part of a store that keeps logs.
type logs = *changes.Logs

func (s *store) openLogs() { s.logs = changes.New(s.ns) }

func (s *store) closeLogs() { s.logs.Close() }

// logEnd answers a get of [stores.LogEndKey] that found no entry.
func (s *store) logEnd(ctx context.Context, at layout.Moment, log string) (e stores.Entry, found bool, err error) {
	end, err := s.logs.End(ctx, log, at.Time)
	if end == nil {
		return stores.Entry{}, false, err
	}
	return stores.Entry{Key: []byte(stores.LogEndKey), Value: end, Stamp: changes.Stamp(end)}, true, nil
}

// logSpaces lists the logs that have had an append.
func (s *store) logSpaces(ctx context.Context, at layout.Moment) ([]string, error) {
	return s.logs.Names(ctx, at.Time)
}

// dropLog removes the log of this name, if there is one.
func (s *store) dropLog(ctx context.Context, log string) error { return s.logs.Drop(ctx, log) }

// FollowLog implements [stores.LogFollower].
func (s *store) FollowLog(ctx context.Context, start stores.LogStart) iter.Seq2[stores.LogEntry, error] {
	return s.logs.Follow(layout.WithoutSession(ctx), start)
}
