package changes

import (
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// Followers wait by polling the heads. A change stream would not do: mongos holds an event back until
// every shard and the config server have written something later, which takes an idle one 10 seconds.
const (
	// The pause between polls is the time since the log last changed, divided by pauseDivisor, within these bounds.
	shortestPause = 10 * time.Millisecond
	longestPause  = 250 * time.Millisecond
	pauseDivisor  = 50
	// longestWait is how often an idle follower reads a snapshot, so that its next change stream begins at a recent time.
	longestWait = time.Minute
)

// poller lets a handle's followers of one log share their polls.
type poller struct {
	// followers is guarded by Logs.mu.
	followers int
	woken     chan struct{}

	// turn is held by the follower that polls, and guards the rest.
	turn            chan struct{}
	seen            total
	time            bson.Timestamp
	polled, changed time.Time
}

func (l *Logs) joinPoller(log string) *poller {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.pollers[log]
	if p == nil {
		p = &poller{woken: make(chan struct{}, 1), turn: make(chan struct{}, 1), changed: time.Now()}
		l.pollers[log] = p
	}
	p.followers++
	return p
}

func (l *Logs) leavePoller(log string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pollers[log].followers--
	if l.pollers[log].followers == 0 {
		delete(l.pollers, log)
	}
}

func (p *poller) wake() {
	select {
	case p.woken <- struct{}{}:
	default:
	}
}

// wait returns a cluster time at which the log may differ from s, which is not before that of s.
func (f *follower) wait(ctx context.Context, s state) (bson.Timestamp, error) {
	began := time.Now()
	for {
		seen, at, err := f.pollSince(ctx, began, s.end.total)
		if err != nil {
			return bson.Timestamp{}, err
		}
		if seen != s.end.total || time.Since(began) > longestWait {
			return later(at, s.settled), f.flush(ctx)
		}
	}
}

// pollSince returns another follower's poll if it is recent enough and has news, and otherwise polls.
// A poll is no snapshot, since that would make idle shards write. So its total is only a hint.
func (f *follower) pollSince(ctx context.Context, since time.Time, known total) (total, bson.Timestamp, error) {
	p := f.poller
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return total{}, bson.Timestamp{}, ctx.Err()
	}
	if p.polled.After(since) && p.seen != known {
		return p.seen, p.time, nil
	}
	pause := min(max(time.Since(p.changed)/pauseDivisor, shortestPause), longestPause)
	select {
	case <-time.After(time.Until(p.polled.Add(pause))):
	case <-p.woken:
		p.changed = time.Now()
	case <-ctx.Done():
		return total{}, bson.Timestamp{}, ctx.Err()
	}
	heads, at, err := find[head](ctx, f.Logs, f.heads, idsOf(f.log), majority())
	if err != nil {
		return total{}, bson.Timestamp{}, err
	}
	p.polled = time.Now()
	p.time = at
	if seen := endOf(heads).total; seen != p.seen {
		p.seen = seen
		p.changed = p.polled
	}
	return p.seen, p.time, nil
}
