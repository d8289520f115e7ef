package sqlite

import (
	"context"
	"iter"
	"time"

	"github.com/kvmap/kvmap/stores"
)

// pollInterval is how often a store with followers looks for other processes' appends.
// SQLite has no way to be told of them.
const pollInterval = 15 * time.Millisecond

// FollowLog implements [stores.LogFollower].
func (e *engine) FollowLog(ctx context.Context, start stores.LogStart) iter.Seq2[stores.LogEntry, error] {
	return e.followers.Follow(ctx, e, start)
}

// pollLogs is the Listen of the store's hub. It wakes each log whose end has moved.
func (e *engine) pollLogs(ctx context.Context) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	var ends map[string]string
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		previous := ends
		var err error
		ends, err = e.readLogEnds(ctx, e.followers.Logs())
		if err != nil {
			e.followers.WakeAll() // if the failure lasts, each follower meets it and reports it
		}
		for log, end := range ends {
			if was, known := previous[log]; !known || was != end {
				e.followers.Wake(log)
			}
		}
	}
}

func (e *engine) readLogEnds(ctx context.Context, logs []string) (map[string]string, error) {
	ends := make(map[string]string, len(logs))
	err := e.read(ctx, len(logs), func(v *view) error {
		for _, log := range logs {
			end, _, err := v.Lookup(log, []byte(stores.LogEndKey))
			if err != nil {
				return err
			}
			ends[log] = string(end.Value)
		}
		return nil
	})
	return ends, err
}
