package changes

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/mongodb/internal/failure"
)

// documentsPerRead bounds what a follower holds while its caller works.
const documentsPerRead = 64

var (
	// errStopped says that a follower's caller wants no more.
	errStopped = errors.New("stopped")

	errGap = stores.Errorf(stores.ErrTooOld, "the log does not go on from this position: "+
		"what followed has expired or has left MongoDB's oplog, or the store was restored or has lost commits")
)

// Follow is [stores.LogFollower.FollowLog].
func (l *Logs) Follow(ctx context.Context, start stores.LogStart) iter.Seq2[stores.LogEntry, error] {
	return func(yield func(stores.LogEntry, error) bool) {
		f := &follower{Logs: l, log: start.Log, oldest: start.Oldest, yield: yield, poller: l.joinPoller(start.Log)}
		defer l.leavePoller(start.Log)
		if err := f.follow(ctx, start.After); !errors.Is(err, errStopped) {
			yield(stores.LogEntry{}, failure.Explain(ctx, err))
		}
	}
}

// follower is one loop over a log.
type follower struct {
	*Logs
	log      string
	yield    func(stores.LogEntry, error) bool
	poller   *poller
	position position
	// from is a cluster time at or before every commit after the position, or zero if none is known.
	from bson.Timestamp
	// reached is the state whose end is the position. It is zero until the follower has caught up.
	reached state
	// oldest says that there is no position yet, and that expired entries are passed over.
	oldest bool
}

// follow returns only with an error.
func (f *follower) follow(ctx context.Context, after []byte) error {
	if !f.oldest {
		var ok bool
		if f.position, ok = decodePosition(after); !ok {
			return errGap
		}
		f.from = f.position.floor
	}
	if err := f.requireCommitTimestamps(ctx); err != nil {
		return err
	}
	var at bson.Timestamp
	for {
		s, err := f.readHeads(ctx, idsOf(f.log), at)
		if failure.HasCode(err, snapshotLost...) {
			s, err = f.readHeads(ctx, idsOf(f.log), bson.Timestamp{})
		}
		if err == nil {
			err = f.advance(ctx, s)
		}
		if err != nil {
			return err
		}
		f.position = s.end
		f.from = s.time
		f.reached = s
		f.oldest = false
		if at, err = f.wait(ctx, s); err != nil {
			return err
		}
	}
}

// advance yields the entries from the position to the end of s.
func (f *follower) advance(ctx context.Context, s state) error {
	commits, err := f.commitsUpTo(ctx, s)
	if err != nil {
		return err
	}
	if f.oldest {
		f.position = position{total: before(s.end.total, commits), floor: f.from}
	}
	if f.position.skip > 0 && (len(commits) == 0 || commits[0].id != f.position.next) {
		return errGap
	}
	for page := range slices.Chunk(commits, documentsPerRead) {
		entries, err := f.readEntries(ctx, page, s.time)
		if err != nil {
			return err
		}
		for _, c := range page {
			if err := f.deliver(ctx, c, entries[documentID(f.log, c)]); err != nil {
				return err
			}
		}
	}
	return nil
}

// before returns the total that commits have led to end from.
func before(end total, commits []commit) total {
	for _, c := range commits {
		end = end.without(c)
	}
	return end
}

// commitsUpTo returns the commits from the position to the end of s, in order. Without a
// position, it returns as many of the last ones as may still be stored.
func (f *follower) commitsUpTo(ctx context.Context, s state) ([]commit, error) {
	missing := s.end.commits - f.position.commits
	switch {
	case s.end.total == f.position.total:
		return nil, nil
	case missing <= 0 || f.from.After(s.time):
		return nil, errGap
	case missing == 1 && !f.oldest:
		// One commit needs no order, and its head names it.
		for _, h := range s.heads {
			if c, ok := decodeCommit(h.Last); ok && f.position.with(c) == s.end.total {
				return []commit{c}, nil
			}
		}
	}
	if f.ns.Sharded && missing <= maxBisected && !f.reached.time.IsZero() {
		commits, err := f.bisect(ctx, nil, f.reached, s)
		if !errors.Is(err, errUnexplained) && !failure.HasCode(err, snapshotLost...) {
			return commits, err
		}
	}
	commits, complete, err := f.replay(ctx, s)
	if err == nil && !complete && !f.oldest {
		return nil, errGap
	}
	return commits, err
}

// readEntries returns the entries of commits up to a time, by the IDs of their documents.
func (f *follower) readEntries(ctx context.Context, commits []commit, upTo bson.Timestamp) (map[string][]entry, error) {
	ids := make([]string, len(commits))
	for i, c := range commits {
		ids[i] = documentID(f.log, c)
	}
	documents, _, err := find[document](ctx, f.Logs, f.entries, field("_id", field("$in", ids)), majorityAfter(upTo))
	entries := make(map[string][]entry, len(documents))
	for _, d := range documents {
		entries[d.ID] = d.Entries
	}
	return entries, err
}

// deliver yields the entries of the next commit, which has none if they have been removed.
func (f *follower) deliver(ctx context.Context, c commit, entries []entry) error {
	if int(f.position.skip) >= len(entries) && !f.oldest {
		return errGap
	}
	end := f.position.after(c)
	for _, e := range entries[f.position.skip:] {
		if err := ctx.Err(); err != nil {
			return err
		}
		previous := f.position
		f.position.next = c.id
		f.position.skip++
		if int(f.position.skip) == len(entries) {
			f.position = end
		}
		if e.Expires != 0 && e.Expires <= time.Now().UnixMilli() {
			if f.oldest {
				continue
			}
			return errGap
		}
		f.oldest = false
		if !f.yield(stores.LogEntry{Before: previous.encode(), After: f.position.encode(), Value: e.Value}, nil) {
			return errStopped
		}
	}
	f.position = end
	return nil
}
