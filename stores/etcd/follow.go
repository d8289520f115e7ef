package etcd

import (
	"context"
	"errors"
	"iter"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/kvmap/kvmap/stores"
)

// maxReplayed is how many revisions back a watch may begin. To replay them, etcd loads every
// write that the cluster has had since, to any key.
const maxReplayed = 5000

var (
	// errStopped says that a follower's caller wants no more.
	errStopped = errors.New("stopped")

	errGap = stores.Errorf(stores.ErrTooOld, "the log does not go on from this position: "+
		"what followed has expired, or the store was restored or has lost commits")
)

// FollowLog implements [stores.LogFollower].
func (s *store) FollowLog(ctx context.Context, start stores.LogStart) iter.Seq2[stores.LogEntry, error] {
	return func(yield func(stores.LogEntry, error) bool) {
		f := &follower{store: s, log: start.Log, oldest: start.Oldest, yield: yield}
		if err := f.follow(ctx, start.After); !errors.Is(err, errStopped) {
			yield(stores.LogEntry{}, err)
		}
	}
}

// follower is one loop over a log.
type follower struct {
	*store
	log      string
	yield    func(stores.LogEntry, error) bool
	position position
	// oldest says that expired entries are passed over, since none has been yielded yet.
	oldest bool
	// failedWatches counts the watches in a row that etcd did not accept.
	failedWatches int
}

// logState is a log's end at a revision of the cluster. The end of an empty log is zero.
type logState struct {
	end      position
	revision int64
}

// follow returns only with an error.
func (f *follower) follow(ctx context.Context, after []byte) error {
	if !f.oldest {
		var ok bool
		if f.position, ok = decodePosition(after); !ok {
			return errGap
		}
	}
	for {
		// After a compaction, the next round finds what it needs among the entries that are stored.
		if err := f.resume(ctx); err != nil && !errors.Is(err, rpctypes.ErrCompacted) {
			return err
		}
	}
}

// resume makes sure that the log has the position, and goes on from there for a while.
func (f *follower) resume(ctx context.Context) error {
	now, err := f.readState(ctx, 0)
	if err != nil {
		return err
	}
	at := f.position
	if at == now.end {
		f.oldest = false
		return f.watch(ctx, now.revision+1, now)
	}
	if f.oldest && at.version > 0 { // among expired entries, some of which may be gone
		return f.catchUp(ctx, now)
	}
	if at.version > 0 && (at.created != now.end.created || at.revision > now.end.revision) {
		return errGap
	}
	from := max(at.revision, now.end.created)
	then, err := f.readState(ctx, from)
	if errors.Is(err, rpctypes.ErrCompacted) {
		return f.catchUp(ctx, now)
	}
	if err != nil {
		return err
	}
	if at.version > 0 && !then.endsWith(at) {
		return errGap
	}
	if now.revision-from > maxReplayed {
		return f.catchUp(ctx, now)
	}
	return f.watch(ctx, from, now)
}

// endsWith reports whether the log's last commit is that of p.
func (s logState) endsWith(p position) bool {
	p.left = 0
	return p == s.end
}

// readState reads the log's end at a revision, or with 0 at the latest.
func (f *follower) readState(ctx context.Context, revision int64) (logState, error) {
	reply, err := f.read(ctx, rangeOp(&pb.RangeRequest{Key: f.keys.logEnd(f.log), Revision: revision}))
	if err != nil {
		return logState{}, err
	}
	state := logState{revision: revision}
	if revision == 0 {
		state.revision = reply.Header.Revision
	}
	for _, kv := range reply.Responses[0].GetResponseRange().Kvs {
		var ok bool
		if state.end, ok = endPosition(kv); !ok {
			return logState{}, damagedLog(f.log)
		}
	}
	return state, nil
}

// isAhead reports whether an entry that was written at a revision comes after the position.
func (f *follower) isAhead(revision int64, key logKey) bool {
	return revision > f.position.revision || revision == f.position.revision && key.left < f.position.left
}

func (f *follower) keyOf(kv *mvccpb.KeyValue) (logKey, error) {
	key, ok := decodeLogKey(kv.Key[f.keys.entryPrefixLen(f.log):])
	if !ok {
		return logKey{}, damagedLog(f.log)
	}
	return key, nil
}

// deliver yields an entry of a commit, which must be the next, and moves past it.
func (f *follower) deliver(ctx context.Context, commit position, key logKey, kv *mvccpb.KeyValue) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	after := commit
	after.left = key.left
	// within is the position before the entry, as one in the entry's own commit.
	within := commit
	within.left = key.left + 1

	before := f.position
	expired := key.hasExpired()
	isNext := before == within || key.isFirst() && before.left == 0 && before.version+1 == commit.version
	switch {
	case f.oldest && expired:
		f.position = after
		return nil
	case f.oldest && !isNext:
		before = within
	case expired || !isNext:
		return errGap
	}
	e, err := f.keys.decode(f.log, kv)
	if err != nil {
		return err
	}
	f.oldest = false
	f.position = after
	if !f.yield(stores.LogEntry{Before: before.encode(), After: after.encode(), Value: e.Value}, nil) {
		return errStopped
	}
	return nil
}
