package etcd

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"

	"github.com/kvmap/kvmap/stores"
)

// Where etcd no longer has the history, a follower reads the entries that are stored. To sort them
// by revision, etcd would load the whole log for each page. So the follower lists the keys, sorts
// them itself, and then gets the values.

// logKeysPage is how many keys one request lists.
const logKeysPage = 2000

// maxBacklog is how many entries one listing yields, which bounds its memory. Tests lower it.
var maxBacklog = 1 << 17

// storedEntry is an entry of a log, without its value.
type storedEntry struct {
	logKey
	revision int64
}

// backlog is what a log holds after a position.
type backlog struct {
	// entries are the first maxBacklog, in order.
	entries []storedEntry
	// commits counts all that begin after the position.
	commits int64
}

// catchUp delivers some or all of the entries that were stored after the position at a state.
func (f *follower) catchUp(ctx context.Context, state logState) error {
	b, err := f.listBacklog(ctx, state.revision)
	if err != nil {
		return err
	}
	// Entries do not know their commit's number, so that is counted back from the end.
	commit := position{created: state.end.created, version: state.end.version - b.commits}
	if !f.oldest && (commit.version != f.position.version || len(b.entries) == 0) {
		return errGap
	}
	if len(b.entries) == 0 { // every entry has expired
		f.position = state.end
		return nil
	}
	pageSize := defaultMaxTxnOps
	for rest := b.entries; len(rest) > 0; {
		page, err := f.getEntries(ctx, rest[:min(len(rest), pageSize)], state.revision)
		if errors.Is(err, stores.ErrTooLarge) && pageSize > 1 {
			pageSize = max(pageSize/4, 1)
			continue
		}
		if err != nil {
			return err
		}
		for i, kv := range page {
			e := rest[i]
			if e.revision > f.position.revision && e.isFirst() {
				commit.version++
			}
			commit.revision = e.revision
			commit.id = e.id
			if err := f.checkOldest(ctx, commit, e.logKey); err != nil {
				return err
			}
			if err := f.deliver(ctx, commit, e.logKey, kv); err != nil {
				return err
			}
		}
		rest = rest[len(page):]
	}
	return nil
}

// checkOldest makes sure, if etcd has the history, that no commit is missing between the oldest
// unexpired entry and the end. Otherwise the number that was counted for its commit is wrong.
func (f *follower) checkOldest(ctx context.Context, commit position, key logKey) error {
	if !f.oldest || key.hasExpired() {
		return nil
	}
	then, err := f.readState(ctx, commit.revision)
	if errors.Is(err, rpctypes.ErrCompacted) {
		return nil
	}
	if err != nil {
		return err
	}
	if !then.endsWith(commit) {
		return errGap
	}
	return nil
}

// listBacklog goes over all the log's keys at a revision.
func (f *follower) listBacklog(ctx context.Context, revision int64) (*backlog, error) {
	b := &backlog{}
	endKey := f.keys.logEnd(f.log)
	from, to := f.keys.bounds(f.log, nil, nil)
	for {
		reply, err := f.read(ctx, rangeOp(&pb.RangeRequest{Key: from, RangeEnd: to, Revision: revision, Limit: logKeysPage, KeysOnly: true}))
		if err != nil {
			return nil, err
		}
		found := reply.Responses[0].GetResponseRange()
		for _, kv := range found.Kvs {
			if bytes.Equal(kv.Key, endKey) {
				continue
			}
			if err := f.addToBacklog(b, kv); err != nil {
				return nil, err
			}
		}
		if !found.More {
			b.trim()
			return b, nil
		}
		if len(b.entries) >= 2*maxBacklog {
			b.trim()
		}
		from = append(bytes.Clone(found.Kvs[len(found.Kvs)-1].Key), 0)
	}
}

func (f *follower) addToBacklog(b *backlog, kv *mvccpb.KeyValue) error {
	key, err := f.keyOf(kv)
	if err != nil {
		return err
	}
	if kv.ModRevision == f.position.revision && key.id != f.position.id {
		return errGap
	}
	if !f.isAhead(kv.ModRevision, key) {
		return nil
	}
	if kv.ModRevision > f.position.revision && key.isFirst() {
		b.commits++
	}
	b.entries = append(b.entries, storedEntry{logKey: key, revision: kv.ModRevision})
	return nil
}

// trim sorts the entries, and keeps the first maxBacklog.
func (b *backlog) trim() {
	slices.SortFunc(b.entries, func(x, y storedEntry) int {
		return cmp.Or(cmp.Compare(x.revision, y.revision), cmp.Compare(y.left, x.left))
	})
	b.entries = b.entries[:min(len(b.entries), maxBacklog)]
}

// getEntries reads entries that were listed at a revision. A large reply is [stores.ErrTooLarge].
func (f *follower) getEntries(ctx context.Context, entries []storedEntry, revision int64) ([]*mvccpb.KeyValue, error) {
	ops := make([]*pb.RequestOp, len(entries))
	for i, e := range entries {
		ops[i] = rangeOp(&pb.RangeRequest{Key: f.keys.entry(f.log, e.encode()), Revision: revision})
	}
	reply, err := f.readTxn(ctx, &pb.TxnRequest{Success: ops}, grpc.MaxCallRecvMsgSize(leastReplyBytes))
	if err != nil {
		return nil, err
	}
	kvs := make([]*mvccpb.KeyValue, len(entries))
	for i, response := range reply.Responses {
		found := response.GetResponseRange().Kvs
		if len(found) == 0 { // the cluster was restored since the listing
			return nil, errGap
		}
		kvs[i] = found[0]
	}
	return kvs, nil
}
